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


@pytest.mark.parametrize("seed", [0, *once([1, 2])])
def test_the_faces_agree_with_real_git(seed, tmp_path):
    check(seed, RealRepository(tmp_path))


@pytest.mark.parametrize("seed", [3, *once(range(4, 20))])
def test_the_faces_agree_with_simulated_git(seed):
    check(seed, SimulatedRepository())
