import base64
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from afterchat.domain import limits
from afterchat.domain.uploads import Upload
from afterchat.errors import Refused, TooLarge
from afterchat.ops import gateway
from afterchat.ops.file_contents import extraction
from afterchat.store.models import File
from tests.support.files import log, sample, stored, zipped
from tests.support.processes import COMMAND, afterchat, python


def test_a_file_is_stored_under_its_digest_with_its_event(codex, store):
    task = codex.task()
    saved = codex.create_file(project="SHOP", name="build.log", text="Ёж\r\n", tags="ci", link=task)
    digest = hashlib.sha256("Ёж\r\n".encode()).hexdigest()
    assert (saved.ref, saved.title, saved.size, saved.media_type) == ("SHOP-F1", "build.log", 6, "text/plain")
    assert (saved.file.sha256, saved.file.source, saved.tags) == (digest, "text", ["ci"])
    assert (store / "files" / digest[:2] / digest).read_bytes() == "Ёж\r\n".encode()
    assert codex.links(task) == [("related", "SHOP-F1")]
    created = codex.history(ref="SHOP-F1").events[0]
    assert (created.kind, created.facts["size"], created.facts["source"]) == ("file_created", 6, "text")
    assert codex.listed(type="files") == ["SHOP-F1"]
    assert codex.text("create_file", project="SHOP", text="x").startswith("SHOP-F2 created")


def test_the_same_bytes_are_kept_once_and_the_same_file_is_made_once(owner, store):
    assert [owner.file("words", "a.txt"), owner.file("words", "b.txt")] == ["SHOP-F1", "SHOP-F2"]
    assert owner.file("words", "a.txt", project="FARM") == "FARM-F1"
    again = owner.create_file(project="SHOP", name="a.txt", text="words", tags="new", link=owner.task())
    assert (again.ref, again.outcome, again.tags, len(again.links)) == ("SHOP-F1", "repeated", ["new"], 1)
    assert len(stored(store)) == 1
    assert owner.file("other words", "a.txt") == "SHOP-F3"


def test_several_at_once_make_one_file(owner):
    def create(_):
        try:
            return owner.file(log(2000))
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(create, range(4))) == {"SHOP-F1"}
    owner.reindex()
    assert File.objects.get().index_rows == File.objects.get().record.chunks.exclude(place=None).count()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (None, b"words", ("file.txt", "text/plain")),
        (None, sample("report.pdf"), ("file.pdf", "application/pdf")),
        ("../../etc/a.md", b"# Words", ("a.md", "text/markdown")),
        ("C:\\logs\\a\nb.CSV", b"a;b", ("a b.CSV", "text/csv")),
        ("main.py", b"print()", ("main.py", "text/plain")),
        ("a.mp3", bytes(range(256)), ("a.mp3", "audio/mpeg")),
    ],
    ids=range(6),
)
def test_names_and_types(owner, name, content, expected):
    saved = owner.create_file(project="SHOP", name=name, base64=base64.b64encode(content).decode())
    assert (saved.title, saved.media_type) == expected


@pytest.mark.parametrize(
    "written", ["w6k/Pz8+", "w6k_Pz8-", "w6k/\nPz8+\n", "data:text/plain;charset=utf-8;base64,w6k/Pz8+"]
)
def test_base64_is_read_in_each_of_its_forms(owner, written):
    assert owner.lines(owner.create_file(project="SHOP", base64=written).ref) == ["é???>"]


def test_bad_arguments_are_refused_and_leave_nothing(codex, store, monkeypatch):
    monkeypatch.setattr(limits, "INLINE_BYTES", 10)
    for arguments, words in [
        ({}, "exactly one of"),
        ({"text": "a", "url": "http://127.0.0.1:1"}, "You passed text and url"),
        ({"base64": "not base64!"}, "Plain text goes in text"),
        ({"text": "a", "name": ".."}, "cannot be a file's name"),
        ({"text": "a", "name": "n" * 256}, "limit of 255"),
        ({"text": "a", "encoding": "rot13"}, "not an encoding"),
        ({"text": "a", "link": "SHOP-9"}, "No task SHOP-9"),
        ({"text": "a", "project": "FARM"}, "may not write to FARM"),
        ({"text": "eleven long"}, "Pass path or url"),
        ({"url": "file:///a.txt"}, "goes in path"),
        ({"path": "a.txt"}, "afterchat file add"),
        ({"content": "a"}, "Did you mean text?"),
    ]:
        assert words in codex.refused("create_file", **{"project": "SHOP", **arguments})
    assert stored(store) == []


def test_a_refusal_after_the_bytes_have_come_leaves_nothing(owner, codex, store):
    def pieces():
        yield b"words"
        owner.revoke_agent(name="codex", write="SHOP")

    with pytest.raises(Exception, match="may not write"):
        gateway.upload(codex.caller, {"project": "SHOP"}, Upload(pieces()))
    assert (stored(store), owner.listed(type="file")) == ([], [])


def test_a_file_over_the_limit_is_refused_by_its_size_or_as_it_comes(owner, store, monkeypatch):
    with pytest.raises(TooLarge, match="limit of 1 GB"):
        gateway.upload(owner.caller, {"project": "SHOP"}, Upload(iter(pytest.fail, None), limits.FILE_BYTES + 1))
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    with pytest.raises(TooLarge):
        gateway.upload(owner.caller, {"project": "SHOP"}, Upload(iter(lambda: b"x" * 999, None)))
    assert stored(store) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("content", [b"x\n" * 3_000_000, zipped({"a": "x\n" * 3_000_000})], ids=["bytes", "text"])
def test_with_no_room_nothing_is_stored(owner, store, content):
    """A limit on a file's size fails a write as a full disk does."""
    command = ["sh", "-c", 'ulimit -f 4096; exec "$@"', "sh", *COMMAND, "file", "add", "-", "-p", "SHOP"]
    done = subprocess.run(command, input=content, capture_output=True)
    assert (done.returncode, b"is full, and nothing was stored" in done.stderr) == (1, True)
    assert (stored(store), owner.listed(type="file")) == ([], [])


def test_the_bytes_and_their_folder_are_flushed_before_the_record_exists(owner, store, monkeypatch):
    flushed, fsync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: (fsync(fd), flushed.append((os.fstat(fd).st_ino, File.objects.count())))
    )
    digest = owner.read(owner.file("words")).file.sha256
    path = store / "files" / digest[:2] / digest
    assert {(one.stat().st_ino, 0) for one in (path, path.parent, path.parent.parent)} <= set(flushed)


def test_a_member_is_saved_as_a_file_of_its_own(owner):
    archive = owner.file(zipped({"docs/my report.pdf": sample("report.pdf"), "../x": "out"}), "all.zip")
    saved = owner.create_file(project="FARM", source=f"{archive}:docs/my report.pdf")
    assert (saved.title, saved.file.pages) == ("my report.pdf", 3)
    assert (saved.file.source, saved.file.source_detail) == ("member", "SHOP-F1:docs/my%20report.pdf")
    assert saved.file.sha256 == hashlib.sha256(sample("report.pdf")).hexdigest()
    assert "leads out" in owner.refused("create_file", project="SHOP", source=f"{archive}:../x")
    assert "Leave out the range" in owner.refused("create_file", project="SHOP", source=f"{archive}:a#L1")


def test_a_file_without_text_is_kept_and_says_why(owner):
    reply = owner.text(
        "create_file", project="SHOP", name="a.docx", base64=base64.b64encode(sample("locked.pdf")).decode()
    )
    assert "The file is stored, but has no text: it is encrypted" in reply
    assert "It is named .docx, but its bytes are application/pdf" in reply
    assert "encrypted" in owner.text("read_file", ref="SHOP-F1")
    assert owner.found("a.docx") == ["SHOP-F1"]
    assert "encrypted" in owner.refused("create_note", project="SHOP", title="N", link="SHOP-F1#p1")


def test_text_that_takes_longer_than_a_call_is_made_later(owner, monkeypatch):
    monkeypatch.setattr(extraction, "IN_A_CALL_S", 0.001)
    first, second = owner.file(sample("report.pdf"), "a.pdf"), owner.file(sample("report.docx"), "b.docx")
    assert "still being extracted" in owner.text("get", refs=first)
    assert "Still being indexed" in owner.text("search", query="миграция")
    with pytest.raises(Refused, match="still being extracted"):
        owner.note(link=f"{first}#p1")
    monkeypatch.setattr(extraction, "IN_A_CALL_S", 60)
    assert owner.lines(first, pages=2)[0] == "Причина"
    afterchat("reindex")
    assert sorted(owner.found("миграция")) == [first, second]
    assert "wordprocessingml" in owner.read(second).media_type


def test_a_retry_with_an_idempotency_key_gets_the_first_answer(codex):
    arguments = {"project": "SHOP", "text": "words"}
    first, second = (gateway.call(codex.caller, "create_file", arguments, idempotency_key="k") for _ in range(2))
    assert first == second
    assert first.outcome == "created"


def test_the_ledger_notices_other_bytes_under_a_files_ref(owner):
    owner.file("words")
    owner.damages_the_ledger = True
    File.objects.update(sha256="0" * 64)
    assert "SHOP-F1 is not the file that was recorded" in owner.validate_ledger().fault


def test_where_a_file_came_from_shows_only_to_those_who_read_that(owner, outsider):
    ref = owner.create_file(project="FARM", source=f"{owner.file(zipped({'a': 'words'}))}:a").ref
    assert (owner.read(ref).file.source_detail, outsider.read(ref).file.source_detail) == ("SHOP-F1:a", "")


def test_storing_it_again_with_an_encoding_mends_a_text_that_nothing_cites(owner, store):
    ref = owner.file("да".encode("koi8-r"), encoding="cp1251")
    assert (owner.file("да".encode("koi8-r"), encoding="koi8-r"), owner.lines(ref)) == (ref, ["да"])
    assert len(stored(store)) == 2
    owner.note(link=f"{ref}#L1")
    assert owner.file("да".encode("koi8-r"), encoding="cp866") != ref
    assert owner.lines(ref) == ["да"]
    assert "read as utf-8, since its bytes cannot be cp1251" in owner.upload("да", encoding="cp1251").notices[0]


def test_a_guessed_encoding_of_an_archives_members_is_named(owner):
    archive = zipped({"a.txt": "Perché è così".encode("cp1252"), "b.txt": "Ёж"})
    assert owner.upload(archive, "a.zip").notices == [
        "Members that are not Unicode are read as cp1252 (if that is wrong, store it again with encoding)."
    ]


KILLED_BEFORE_THE_RECORD = """
import os
from afterchat.ops import gateway
gateway.load()
from afterchat.ops.records import files
from tests.support.cast import Actor

files._record = lambda *_: os._exit(1)
Actor("owner").file("words")
"""


def test_what_a_killed_process_left_is_cleared_and_bytes_of_unknown_use_are_not(owner, store):
    with python(KILLED_BEFORE_THE_RECORD) as process:
        assert process.wait() == 1
    assert hashlib.sha256(b"words").hexdigest() in stored(store)
    (store / "files" / "00").mkdir()
    (store / "files" / "00" / ("0" * 64)).touch()
    owner.reindex()
    assert (stored(store), owner.listed(type="file")) == (["0" * 64], [])
