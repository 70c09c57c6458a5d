import pytest

from afterchat.content import isolated, survey
from afterchat.ops.file_contents import extraction
from tests.support.files import log, sample, zipped


@pytest.fixture
def ref(codex):
    return codex.file(log(50, L10="disk is full", L11="giving up"))


def cited(actor, record):
    return [(link.citation, link.passage) for link in actor.read(record).links if link.relation == "cites"]


def test_a_citation_shows_its_passage_and_both_ends_show_it(codex, ref):
    reply = codex.text("create_note", project="SHOP", title="Why", link="shop-f1#L10-L11")
    assert 'cites SHOP-F1#L10-11 ("disk is full giving up")' in reply
    assert "cites: SHOP-F1#L10-11 [file] a.log\n  > disk is full\n  > giving up" in codex.text("get", refs="SHOP-N1")
    assert "cited by: SHOP-N1 [note] Why (at SHOP-F1#L10-11)" in codex.text("get", refs=ref)
    event = codex.history(ref=ref).events[-1]
    assert (event.kind, event.ref, event.facts) == ("linked", "SHOP-N1", {"relation": "cites", "range": "L10-11"})


def test_it_is_made_and_removed_from_either_side(codex, ref):
    task, note = codex.task(), codex.note()
    codex.update_task(ref=task, link=[f"{ref}#L10", f"{ref}#L11", f"{ref}#L10"])
    codex.update_file(ref=f"{ref}#L10", link=note)
    assert cited(codex, task) == [(f"{ref}#L10", "disk is full"), (f"{ref}#L11", "giving up")]
    assert cited(codex, note) == [(f"{ref}#L10", "disk is full")]
    codex.update_note(ref=note, unlink=f"{ref}#L10")
    codex.update_file(ref=f"{ref}#L10", unlink=task)
    assert (cited(codex, note), len(cited(codex, task))) == ([], 1)
    codex.update_file(ref=ref, unlink=task)
    assert codex.links(ref) == []
    assert "only link or unlink" in codex.refused("update_file", ref=f"{ref}#L10", deleted=True)


def test_one_that_is_written_in_a_text_lasts_while_the_text_has_it(codex, ref):
    archive = codex.file(zipped({"logs/my app.log": "a\nb"}), "a.zip")
    note = codex.note(body=f"See ({ref}#L10), [that]({ref}#L11) and {archive}:my%20app.log#L2.")
    assert [one for one, _ in cited(codex, note)] == [f"{ref}#L10", f"{ref}#L11", f"{archive}:logs/my%20app.log#L2"]
    codex.update_note(ref=note, old_text=f"({ref}#L10), ", new_text="")
    assert [words for _, words in cited(codex, note)] == ["giving up", "b"]
    codex.update_note(ref=note, revert_to=1, if_revision=2)
    assert len(cited(codex, note)) == 3
    codex.update_task(ref=(task := codex.task(context=f"{ref}#L10")), comment=f"Again {ref}#L10")
    codex.update_task(ref=task, clear="context")
    assert cited(codex, task) == [(f"{ref}#L10", "disk is full")]


@pytest.mark.parametrize(
    ("citation", "words"),
    [
        ("SHOP-F1#L45-51", "has lines 1 to 50, and no line 51"),
        ("SHOP-F1#L0-3", "no line 0"),
        ("SHOP-F1#L9-3", "backwards"),
        ("SHOP-F1#p1", "has no pages"),
        ("SHOP-F1:a.log#L1", "not an archive"),
        ("SHOP-F2#L1", "No file SHOP-F2"),
    ],
)
def test_a_wrong_one_is_refused_wherever_it_is_written(codex, ref, citation, words):
    task = codex.task()
    assert words in codex.refused("create_note", project="SHOP", title="N", link=citation)
    assert words in codex.refused("create_task", project="SHOP", title="T", acceptance=f"As in {citation}.")
    assert words in codex.refused("update_task", ref=task, comment=citation)
    assert words in codex.refused("update_file", ref=citation, link=task)
    assert not codex.read(ref).file.cited


def test_what_only_looks_like_one_is_just_text(codex):
    assert codex.links(codex.note(body="The key CTRL-F4#L1 closes it")) == []


def test_a_member_with_a_space_is_cited_in_a_text_and_prose_is_not_taken_for_one(codex):
    ref = codex.file(zipped({"Отчёт за май.txt": "a\nb", "x.txt": "c"}), "a.zip")
    note = codex.note(body=f"{ref}:Отчёт за май.txt#L1..2, [{ref}:x.txt]({ref}:x.txt#L1). {ref}: see the wiki#L7")
    assert sorted(words for _, words in cited(codex, note)) == ["a\nb", "c"]


def test_only_who_may_write_to_a_record_changes_what_it_cites(owner, codex, ref):
    theirs = owner.note(project="FARM", link=f"{ref}#L10")
    assert "may not write to FARM" in codex.refused("update_file", ref=f"{ref}#L11", link=theirs)
    assert "may not write to FARM" in codex.refused("update_file", ref=ref, unlink=theirs)


def test_one_that_comes_back_with_a_revision_holds_again(codex, ref):
    codex.update_note(ref=(note := codex.note(body=f"{ref}#L10")), clear="body")
    codex.update_file(ref=ref, deleted=True)
    codex.update_note(ref=note, revert_to=1)
    assert cited(codex, note) == [(f"{ref}#L10", "disk is full")]
    assert len(codex.get(refs=[ref, f"{ref}#L99"]).missing) == 1


def test_a_long_passage_is_cut_and_says_so(codex):
    ref = codex.file(log(500))
    shown = codex.text("get", refs=codex.note(link=f"{ref}#L1-500"))
    assert len(shown) < 3000
    assert shown.endswith("read_file with that citation gives all of it.")


def test_a_cited_file_cannot_be_deleted(owner, codex, outsider, ref):
    note = codex.note(body=f"{ref}#L10", link=ref)
    assert f"cited by {note} (edit the citation out" in codex.refused("update_file", ref=ref, deleted=True)
    codex.update_note(ref=note, deleted=True)
    codex.update_file(ref=ref, deleted=True)
    codex.update_note(ref=note, deleted=False)
    assert cited(codex, note) == [(f"{ref}#L10", "disk is full")]
    theirs = outsider.file("words")
    owner.note(link=f"{theirs}#L1")
    assert "cited by work that you cannot read" in outsider.refused("update_file", ref=theirs, deleted=True)
    assert outsider.links(theirs) == []


def test_a_better_extractor_rereads_only_what_was_never_cited(owner, monkeypatch):
    fixed, free = (owner.file(sample("report.pdf"), name) for name in ("fixed.pdf", "free.pdf"))
    note = owner.note(link=f"{fixed}#L4")
    owner.update_note(ref=(gone := owner.note(link=f"{fixed}#p1")), unlink=fixed)
    extract = isolated.extract

    def better(source, target, *rest):
        found = extract(source, target, *rest)
        target.write_bytes(b"pangolin\n")
        found.parts[0].end, found.parts[0].pages = 9, [0]
        return survey.of(target, found.media_type, found.parts, is_source=False)

    monkeypatch.setattr(isolated, "extract", better)
    monkeypatch.setattr(extraction, "VERSION", survey.VERSION + 1)
    for afresh in (False, True):
        owner.reindex(afresh=afresh)
        assert (owner.lines(free), owner.found("pangolin"), owner.found("миграция")) == (["pangolin"], [free], [fixed])
        assert (cited(owner, note), cited(owner, gone)) == ([(f"{fixed}#L4", "Причина")], [])
