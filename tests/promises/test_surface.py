import pytest

from tests.promises import surface

pytestmark = pytest.mark.sqlite


def test_nothing_was_removed_from_the_public_surface():
    assert sorted(surface.recorded() - surface.current()) == []


def test_what_was_added_is_in_the_snapshot():
    assert sorted(surface.current() - surface.recorded()) == [], "Run scripts/generate."
