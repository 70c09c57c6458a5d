def test_a_note_keeps_its_text_exactly(codex):
    body = "  Ёж, Řím 🙂\r\n\ttrailing  \n"
    note = codex.read(codex.note("Two\nlines", body=body, kind="Decisions", tags="a"))
    assert (note.ref, note.title, note.body, note.kind) == ("SHOP-N1", "Two lines", body, "decision")
    assert codex.history(ref=note.ref).events[0].facts["kind"] == "decision"


def test_notes_with_one_title_or_one_beginning_are_all_kept_whole(codex):
    bodies = ["x" * 150 + ending for ending in (" one", " two")]
    refs = [codex.note("Same", body=body) for body in bodies]
    assert [codex.read(ref).body for ref in refs] == bodies


def test_a_body_alone_gives_the_title(codex):
    assert codex.create_note(project="SHOP", body="# Ports\nWe use 9000.").title == "Ports"
    assert "Did you mean title?" in codex.refused("create_note", project="SHOP", titel="Ports", body="We use 9000.")


def test_a_superseded_note_stays_readable_and_is_marked_everywhere(codex):
    old = codex.note("Port 8000", kind="decision")
    task = codex.task(link=old)
    new = codex.note("Port 9000", kind="decision", supersedes=old)
    assert f"replaced by {new}" in codex.text("get", refs=old)
    assert f"{old} [decision, replaced]" in codex.text("get", refs=task)
    assert f"{old} [decision, replaced by {new}]" in codex.text("list_items", type="note", status="all")
    assert (codex.listed(type="note"), codex.listed(type="note", status="superseded")) == ([new], [old])
    assert codex.found("port") == codex.found("port 8000") == codex.found("8000") == [new, old]
    assert "Port 9000" in codex.text("briefing")
    assert "Port 8000" not in codex.text("briefing")


def test_deleting_the_replacement_makes_the_old_note_current_again(codex):
    old = codex.note("Old")
    codex.update_note(ref=codex.note("New", supersedes=old), deleted=True)
    assert not codex.read(old).superseded


def test_global_notes_show_in_every_project_and_need_their_own_grant(owner, codex, outsider):
    rule = owner.note("Write in English", kind="rule", project="GLOBAL")
    for actor in (codex, outsider):
        assert actor.listed(type="note", project=actor.home) == actor.found("english", project=actor.home) == [rule]
        assert rule in actor.text("briefing", project=actor.home)
    assert "--write GLOBAL" in codex.refused("create_note", project="GLOBAL", title="Mine")


def test_a_replacing_note_keeps_the_tags_unless_it_has_its_own(owner):
    old = [owner.note("Port 80", tags="net"), owner.note("Port 81", tags="web")]
    elsewhere = owner.note("Port 82", project="FARM", tags="private")
    new = owner.note("Port 443", supersedes=[*old, elsewhere])
    assert owner.read(new).tags == ["net", "web"]
    assert owner.read(owner.note("No port", supersedes=new, tags="tls")).tags == ["tls"]
