import pytest

from tests.dispatch import seeded


@pytest.mark.sqlite
def test_a_night_of_mishaps_and_two_kills_ends_with_every_task_where_it_should_be(night):
    seeded.play(night, seed=1)
