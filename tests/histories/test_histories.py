"""After a random history, every face says what the model says. `python -m bench.histories` plays many more."""

from contextlib import closing

import pytest

from tests.histories import cast
from tests.histories.history import History
from tests.histories.play import play
from tests.histories.real import RealRepository
from tests.histories.simulated import SimulatedRepository


def once(seeds):
    return [pytest.param(seed, marks=pytest.mark.sqlite) for seed in seeds]


# Between them, these play most kinds of step and ending. Choose again after a change to the steps or their weights.
REAL_SEEDS = [273, *once([1474, 6733])]
SIMULATED_SEEDS = [2595, *once([2813, 2039, 1349, 1230, 251, 196, 1545, 463, 5042, 4869])]


@pytest.fixture(autouse=True)
def enrolled(store):
    cast.enrol()


def check(seed, repository):
    history = History(seed, repository)
    with closing(repository):
        try:
            play(history)
        finally:
            print(*history.steps, sep="\n")


@pytest.mark.parametrize("seed", REAL_SEEDS)
def test_the_faces_agree_with_real_git(seed, tmp_path):
    check(seed, RealRepository(tmp_path))


@pytest.mark.parametrize("seed", SIMULATED_SEEDS)
def test_the_faces_agree_with_simulated_git(seed):
    check(seed, SimulatedRepository())
