import json
import uuid

from hypothesis import given
from hypothesis import strategies as st

from afterchat.store.models import Revision


def test_each_revision_has_its_author_and_its_diff(codex, owner):
    ref = codex.note("Ports", body="one\ntwo\nthree")
    owner.update_note(ref=ref, old_text="two", new_text="2", tags="net")
    codex.update_note(ref=ref, title="Our ports")
    assert [(r.number, r.created_by, r.fields) for r in codex.read(ref).revisions] == [
        (1, "codex", []),
        (2, "owner", ["tags", "body"]),
        (3, "codex", ["title"]),
    ]
    second = codex.read(ref, revision=2)
    assert (second.title, second.updated_by, second.current_revision) == ("Ports", "owner", 3)
    assert second.diff == "@@ tags\n+net\n@@ body\n one\n-two\n+2\n three"
    assert "revisions are 1 to 3" in codex.refused("get", refs=ref, revision=4)


def test_going_back_is_a_new_revision_and_needs_the_current_one(codex):
    ref = codex.note("First", body="Original words")
    codex.update_note(ref=ref, title="Second", body="Later words", if_revision=1)
    assert "needs if_revision" in codex.refused("update_note", ref=ref, revert_to=1)
    note = codex.update_note(ref=ref, revert_to=1, if_revision=2)
    assert (note.revision, note.title, note.body) == (3, "First", "Original words")
    assert codex.read(ref, revision=2).body == "Later words"
    assert (codex.found("original"), codex.found("later")) == ([ref], [])


def test_an_append_stores_what_was_appended_and_not_the_whole_text(codex):
    ref = codex.note(body="long text " * 10_000)
    codex.update_note(ref=ref, append="a little")
    assert len(json.dumps(Revision.objects.get(number=2).changes)) < 100


@given(st.lists(st.text("ab\n🙂é", min_size=1, max_size=12).filter(str.strip), min_size=1, max_size=5))
def test_every_earlier_text_can_be_read(codex, bodies):
    note = codex.create_note(project="SHOP", title=str(uuid.uuid4()), body=bodies[0])
    written = {1: bodies[0]}
    for body in bodies[1:]:
        note = codex.update_note(ref=note.ref, body=body, if_revision=note.revision)
        written[note.revision] = body
    assert {number: codex.read(note.ref, revision=number).body for number in written} == written
