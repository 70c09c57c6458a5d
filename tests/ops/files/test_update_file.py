import pytest

from tests.support.files import log, stored, zipped


def test_a_rename_is_a_revision_and_changes_no_text(codex):
    ref = codex.file("<p>flamingo</p>", "a.txt")
    saved = codex.update_file(ref=ref, name="zebra.html", tags="ci")
    assert (saved.title, saved.tags, saved.revision, saved.media_type) == ("zebra.html", ["ci"], 2, "text/plain")
    assert codex.kinds(ref=ref) == ["file_created", "file_updated"]
    assert codex.read(ref, revision=1).title == "a.txt"
    assert (codex.found("zebra"), codex.found("flamingo"), codex.lines(ref)) == ([ref], [ref], ["<p>flamingo</p>"])


def test_a_deleted_file_is_hidden_until_it_is_restored(codex):
    ref = codex.file("flamingo")
    codex.update_file(ref=ref, deleted=True)
    assert (codex.listed(type="file"), codex.found("flamingo")) == ([], [])
    assert codex.listed(type="file", status="deleted") == [ref]
    assert "It is deleted" in codex.text("read_file", ref=ref)
    assert "is deleted" in codex.refused("sign_download", ref=ref)
    assert "is deleted" in codex.refused("create_note", project="SHOP", title="N", link=f"{ref}#L1")
    assert "It is restored." in codex.text("update_file", ref=ref, deleted=False)
    assert codex.found("flamingo") == [ref]


def test_each_type_is_updated_by_its_own_operation(owner, codex):
    assert "Use update_file" in codex.refused("update_note", ref=codex.file("words"), title="x")
    assert "Use update_task" in codex.refused("update_file", ref=codex.task(), name="x")
    assert "may not write" in codex.refused("update_file", ref=owner.file("words", project="FARM"), name="x")


def test_a_purge_erases_bytes_text_names_and_index_but_not_what_another_file_shares(owner, store, monkeypatch):
    monkeypatch.setattr("afterchat.domain.limits.MEANING_BYTES", 2000)
    content = zipped({"quokka.log": log(3000, L1="flamingo", L2900="pangolin")})
    ref, twin = owner.file(content, "okapi.zip"), owner.file(content, "okapi.zip", project="FARM")
    note = owner.note(link=f"{ref}:quokka.log#L1")
    reach = " ".join(owner.purge(ref=ref).out_of_reach)
    assert f"same bytes or text: {twin}" in reach
    assert f"may quote it: {note}" in reach
    assert (owner.found("pangolin"), owner.lines(f"{twin}:quokka.log#L1")) == ([twin], ["flamingo"])
    assert "was purged" in owner.refused("read_file", ref=ref)
    assert "[purged]" in owner.text("get", refs=ref)
    owner.purge(ref=twin)
    assert (stored(store), owner.links(note), owner.found("pangolin")) == ([], [], [])
    left = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert [word for word in (b"flamingo", b"pangolin", b"quokka", b"okapi") if word in left] == []


def test_a_purge_that_was_cut_short_is_completed_by_the_next(owner, store, monkeypatch):
    ref = owner.file("flamingo")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("afterchat.ops.maintenance.purge._drop_bytes", lambda *_: 1 / 0)
        owner.purge(ref=ref)
    owner.purge(ref=ref)
    assert stored(store) == []
