def test_two_appends_survive_a_replacement_from_an_older_read(codex, owner):
    ref = codex.note(body="Start")
    codex.update_note(ref=ref, append="From codex")
    owner.update_note(ref=ref, append="From the owner")
    assert codex.refused("update_note", ref=ref, body="Mine", if_revision=1) == (
        "SHOP-N1 is at revision 3 (owner, just now), not 1. Read it again, or use append or old_text."
    )
    assert "needs if_revision" in codex.refused("update_note", ref=ref, body="Mine")
    assert "needs if_revision" in codex.refused("update_note", ref=ref, clear="body", append="Mine")
    assert codex.read(ref).body == "Start\nFrom codex\nFrom the owner"


def test_appending_to_a_mistyped_ref_creates_nothing(codex):
    assert "No note SHOP-N2" in codex.refused("update_note", ref="SHOP-N2", append="Lost?")
    assert codex.listed(type="note", status="all") == []


def test_a_passage_is_replaced_only_if_it_occurs_exactly_once(codex):
    ref = codex.note(body="red fish, blue fish, aaa")
    assert "occurs 2 times" in codex.refused("update_note", ref=ref, old_text="fish", new_text="cat")
    assert "occurs 2 times" in codex.refused("update_note", ref=ref, old_text="aa", new_text="b")
    assert "not in the body" in codex.refused("update_note", ref=ref, old_text="Red", new_text="cat")
    assert codex.update_note(ref=ref, old_text="blue", new_text=r"\1 $&").body == r"red fish, \1 $& fish, aaa"


def test_a_passage_is_removed_only_by_an_explicitly_empty_new_text(codex):
    ref = codex.note(body="keep drop")
    assert "needs new_text" in codex.refused("update_note", ref=ref, old_text=" drop", new_text=None)
    assert "needs old_text" in codex.refused("update_note", ref=ref, new_text="more")
    assert codex.update_note(ref=ref, old_text="", new_text="").outcome == "unchanged"
    assert codex.update_note(ref=ref, old_text=" drop", new_text="").body == "keep"


def test_a_passage_is_found_across_windows_line_ends(codex):
    ref = codex.note(body="one\r\ntwo\r\nthree")
    assert codex.update_note(ref=ref, old_text="one\ntwo", new_text="1\n2").body == "1\r\n2\r\nthree"


def test_an_append_cannot_grow_a_note_past_the_limit(codex):
    ref = codex.note(body="word " * 200_000)
    assert "limit of 1 MB" in codex.refused("update_note", ref=ref, append="word " * 20_000)


def test_supersession_can_be_said_and_unsaid_from_the_old_notes_side(codex):
    old, new = codex.note("Old"), codex.note("New")
    assert codex.update_note(ref=old, superseded_by=new).superseded_by == [new]
    assert "circle" in codex.refused("update_note", ref=old, supersedes=new)
    assert not codex.update_note(ref=old, unlink=new).superseded
