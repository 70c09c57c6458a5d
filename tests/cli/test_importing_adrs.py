import pytest

from afterchat.store.models import Origin, Record
from tests.support.importing import bring, save


@pytest.fixture
def adr(owner, tmp_path):
    """Write the first of two records with a status, and give their folder."""

    def write(status):
        files = {
            "0001-postgres.md": f"# 1. Use Postgres\n\n## Status\n\n{status}\n\n## Context\n\nCarts need a table.\n",
            "0002-sqlite.md": "# 2. Use SQLite\n\n## Status\n\nAccepted\n\n## Context\n\nOne file is enough.\n",
        }
        return save(tmp_path / "docs/adr", files)

    return write


def first():
    return Record.objects.get(ref="SHOP-N1")


def heading():
    return first().kind, first().title


@pytest.mark.parametrize("named", [".", "..", "0001-postgres.md"])
def test_the_folder_sets_the_kind_whatever_is_named(adr, named):
    bring(adr("Accepted") / named)
    assert heading() == ("decision", "1. Use Postgres")


@pytest.mark.parametrize("status", ["Proposed", "Rejected", "Deprecated", "Superseded"])
def test_one_that_does_not_hold_says_so(adr, status):
    bring(adr(status))
    assert heading() == ("note", f"{status}: 1. Use Postgres")
    assert bring(adr(status)).unchanged == 2


def test_a_new_status_brings_the_new_text(adr):
    bring(adr("Proposed"))
    assert bring(adr("Accepted")).updated == 1
    assert heading() == ("decision", "1. Use Postgres")
    bring(adr("Deprecated"))
    assert "Deprecated" in first().body and "Accepted" not in first().body
    assert bring(adr("Deprecated")).unchanged == 2


def test_one_that_is_superseded_later_gives_way(owner, adr):
    bring(adr("Accepted"))
    bring(adr("Superseded by [2. Use SQLite](0002-sqlite.md)"))
    found = owner.recall(project="SHOP", query="Use Postgres, since carts need a table")
    assert [(one.ref, one.replaces) for one in found.items] == [("SHOP-N2", "SHOP-N1")]


def test_a_new_status_loses_no_edit(owner, adr):
    bring(adr("Proposed"))
    owner.update_note(ref="SHOP-N1", title="Proposed: Postgres 16", append="Ask Ann.")
    bring(adr("Rejected"))
    assert heading() == ("note", "Rejected: Postgres 16")
    assert first().body.endswith("Ask Ann.") and "Rejected" in first().body


def test_a_repeat_leaves_a_status_that_was_overruled(owner, adr):
    bring(adr("Proposed"))
    owner.update_note(ref="SHOP-N1", title="Postgres", kind="decision")
    bring(adr("Proposed"))
    assert heading() == ("decision", "Postgres")


def test_a_new_status_is_found_from_the_folder_above(adr):
    bring(adr("Accepted"))
    assert bring(adr("Rejected").parent).notes == 0
    assert heading() == ("note", "Rejected: 1. Use Postgres")


def test_a_plain_note_of_an_earlier_version_becomes_a_decision(adr):
    bring(adr("Accepted"))
    Origin.objects.update(links=[])
    Record.objects.update(kind="note")
    assert bring(adr("Accepted")).updated == 2
    assert first().kind == "decision"


def test_a_pinned_note_is_reported_and_left(owner, adr):
    bring(adr("Accepted"))
    owner.update_note(ref="SHOP-N1", tier="pinned")
    assert "is pinned" in bring(adr("Rejected")).skipped[0].reason


def test_a_deleted_note_stays_as_it_is(owner, adr):
    bring(adr("Accepted"))
    owner.update_note(ref="SHOP-N1", deleted=True)
    assert bring(adr("Rejected")).updated == 0
