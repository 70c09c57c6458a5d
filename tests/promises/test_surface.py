import pytest

from tests.promises import surface

pytestmark = pytest.mark.sqlite


def test_nothing_was_removed_from_the_public_surface():
    assert sorted(surface.recorded() - surface.existing()) == []


def test_what_the_docs_show_is_in_the_snapshot():
    assert sorted(surface.documented() - surface.recorded()) == [], "Run scripts/generate."
