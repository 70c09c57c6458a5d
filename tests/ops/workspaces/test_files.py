import hashlib
from pathlib import Path

import pytest

from afterchat.domain import limits
from tests.support.embeddings import eventually
from tests.support.workspaces import SECRET, Shell, files_with

pytestmark = pytest.mark.sqlite

SAMPLES = Path(__file__).parents[2] / "samples"


def test_a_file_an_output_and_the_transcript_are_kept_with_their_origin(builder, shell):
    shell("printf 'one\\ntwo\\n' | tee report.txt")
    shell.run("echo failing; exit 2")
    saved = [builder.create_file(project="SHOP", source=ref) for ref in ("WS-1:report.txt", "WS-1.2", "ws-1")]
    assert "is a folder" in builder.refused("create_file", project="SHOP", source="WS-1:.")
    assert "No such file" in builder.refused("create_file", project="SHOP", source="WS-1:missing")
    assert "The latest is WS-1.2" in builder.refused("create_file", project="SHOP", source="WS-1.3")
    builder.destroy_workspace(ref="WS-1")

    assert [(one.title, one.file.source, one.file.source_detail) for one in saved] == [
        ("report.txt", "workspace", "WS-1:report.txt (native on RN-1)"),
        ("WS-1.2.log", "output", "echo failing; exit 2 (WS-1.2, native on RN-1, exit 2)"),
        ("WS-1-transcript.log", "transcript", "WS-1 (native on RN-1), to its command 2"),
    ]
    assert (builder.lines("SHOP-F1"), builder.lines("SHOP-F2")) == (["one", "two"], ["failing"])
    transcript = builder.lines("SHOP-F3")
    assert (
        transcript[1:4] == ["$ printf 'one\\ntwo\\n' | tee report.txt", "one", "two"] and "[exit 2, " in transcript[-2]
    )


def test_any_bytes_go_in_and_out_unchanged_up_to_the_limit(builder, shell):
    content = hashlib.shake_128().digest(3 * 1024**2 + 1)
    stored = builder.upload(content, "a.bin")
    shell("touch a.bin; chmod +x a.bin")
    assert builder.write_workspace_file(workspace="WS-1", source=stored.ref).size == len(content)
    assert builder.create_file(project="SHOP", source="WS-1:a.bin", name="b.bin").file.sha256 == stored.file.sha256
    assert shell.write("empty", "").size == 0 and shell("test -x a.bin; ls -A") == "a.bin\nempty"
    shell(f"truncate -s {limits.WORKSPACE_FILE_BYTES + 1} large")
    assert "over the limit" in builder.refused("create_file", project="SHOP", source="WS-1:large")


def test_read_file_reads_them_as_it_does_stored_ones(builder, shell):
    shell("mkdir src; seq 9000 >src/n.txt; printf 'Привет, мир и все\\r\\n' | iconv -t UTF-16 >wide.txt")
    assert shell.lines(".") == ["src/", "wide.txt"] and shell.lines("wide.txt") == ["Привет, мир и все"]
    assert shell.lines("src/n.txt", lines="-2") == ["8999", "9000"] and shell.lines("src/n.txt#L3-4") == ["3", "4"]
    assert "WS-1:src/n.txt#L8999| 8999" in builder.text("read_file", ref="WS-1:src/n.txt", find="8999")
    first = builder.read_file(ref="WS-1:src/n.txt")
    assert shell.lines("src/n.txt", cursor=first.next_cursor)[0] == str(len(first.lines) + 1)
    stored = builder.file((SAMPLES / "report.pdf").read_bytes(), "report.pdf")
    builder.write_workspace_file(workspace="WS-1", source=stored)
    assert shell.lines("report.pdf", pages="1") == builder.lines(stored, pages="1")


def test_a_model_that_names_a_file_otherwise_is_understood_or_told(builder, shell):
    shell("echo one >a.log")
    assert builder.lines("/workspace/a.log") == builder.lines("WS-1/a.log") == ["one"]
    assert builder.create_file(project="SHOP", path="WS-1:a.log").ref == "SHOP-F1"
    assert "pass source" in builder.refused("create_file", project="SHOP", path="/workspace/a.log")
    assert "Save it with create_file" in builder.refused("create_note", project="SHOP", title="A", link="WS-1.1")


def test_a_secret_is_not_lost_to_its_mask_nor_the_work_to_a_secrets_file(owner, builder, server, store):
    owner.add_credential(name="env", file=".env", secret=f"TOKEN={SECRET}\nMODE=a\n", allow="builder")
    owner.add_credential(name="key", file="~/key", secret=SECRET, allow="builder")
    owner.configure_workspaces(env=["MIRROR=local", "GONE=1"]), owner.configure_workspaces(env="GONE=")
    shell = Shell(builder, executor="native", credentials="env key")
    assert "would lose it" in builder.refused("write_workspace_file", workspace="WS-1", path=".env", text="***\nMODE=b")
    assert shell.write("a.md", "***").size == 3 and shell("echo $MIRROR$GONE") == "local"
    assert shell.run("rm .env; mkdir .env; echo only-in-the-output; kill -9 $PPID; sleep 9").state == "lost"
    assert not files_with(SECRET, store) and shell("ls -d .env *") == ".env\na.md"
    builder.destroy_workspace(ref="WS-1")
    eventually(lambda: not files_with("only-in-the-output", store))
