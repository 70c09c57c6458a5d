import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import (
    COMMAND,
    FORKED_COMMAND,
    afterchat,
    afterchat_json,
    http,
    python,
    repository,
    serving,
    shared_data,
)

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


def test_a_days_work_by_hand(store, tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "web-shop"))
    assert afterchat("init").stdout.startswith("Created the project WEBSHOP ")
    afterchat("project", "add", "FARM")
    for command in [
        ["task", "add", "One", "-a", "Fast, and safe", "-t", "a,b"],
        ["task", "create", "Two", "--blocked-by", "webshop-1"],
        ["task", "comment", "WEBSHOP-1", "- Hello"],
        ["task", "edit", "WEBSHOP-1", "--title", "Uno"],
        ["task", "revert", "WEBSHOP-1", "1"],
        ["task", "done", "WEBSHOP-1"],
        ["note", "add", "Port", "-k", "decision"],
        ["note", "append", "WEBSHOP-N1", "9000"],
        ["note", "delete", "WEBSHOP-N1"],
        ["note", "restore", "WEBSHOP-N1"],
        ["note", "move", "WEBSHOP-N1", "FARM"],
    ]:
        afterchat(*command)
    one, port = afterchat_json("show", "WEBSHOP-1", "FARM-N1")["items"]
    assert (one["title"], one["status"], one["tags"], port["body"]) == ("One", "done", ["a", "b"], "9000")
    assert afterchat("task", "ready").stdout.splitlines()[1:] == ["WEBSHOP-2 [todo] Two"]
    assert afterchat_json("task", "drop", "WEBSHOP-2", "Not needed")["reason"] == "Not needed"
    assert (
        json.loads(afterchat("call", "search", "-", stdin='{"query": "hello"}').stdout)["hits"][0]["ref"] == "WEBSHOP-1"
    )


def test_exit_codes_tell_refusal_from_wrong_usage(owner):
    refused = afterchat("task", "done", "SHOP-9", "--json", exits=1)
    assert json.loads(refused.stdout)["error"] == {"code": "not_found", "message": refused.stderr.strip()}
    assert afterchat_json("task", "add", exits=2)["error"]["code"] == "invalid"
    assert "connect CLIENT --remove" in afterchat("disconnect", "claude", exits=2).stderr
    assert "..." not in afterchat("--help").stdout.partition("\n")[2]
    assert "Pass --project" in afterchat("task", "add", "Lost", exits=1).stderr
    assert "'see start_work'" in afterchat("task", "add", "Lost", "--priority", "see start_work", exits=2).stderr
    afterchat("show", owner.task(), "SHOP-9", exits=1)
    for usage in (["task", "add"], ["task", "list", "--status", "dong"], ["call", "nope"], ["call", "search", "{"]):
        assert afterchat(*usage, exits=2).stderr


def test_the_agent_may_be_named_before_or_after_the_command_or_in_the_environment(codex):
    add = ["task", "add", "-p", "SHOP"]
    authors = [
        afterchat_json("--agent", "codex", *add, "1"),
        afterchat_json(*add, "2", "--agent", "codex"),
        afterchat_json(*add, "3", env={"AFTERCHAT_AGENT": "codex"}),
        afterchat_json("--as-owner", *add, "4", env={"AFTERCHAT_AGENT": "codex"}),
    ]
    assert [task["created_by"] for task in authors] == ["codex", "codex", "codex", "owner"]
    assert "--as-owner" in afterchat("purge", "SHOP-1", stdin="y\n", exits=1).stderr
    afterchat("mcp", "--as-owner", exits=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_comes_exactly_from_standard_input_and_arguments_in_the_c_locale(owner, encoding):
    text, locale = "Ёж, Řím 🙂\x1b[1m\n", {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    afterchat("note", "add", "Ёж", "-p", "SHOP", "--body", "-", stdin=text.encode(encoding), env=locale)
    assert (owner.read("SHOP-N1").title, owner.read("SHOP-N1").body) == ("Ёж", text)
    assert text in afterchat("show", "SHOP-N1", env=locale).stdout


def test_standard_input_that_is_no_text_is_refused(owner):
    for content, message in [(b"caf\xe9 au lait", "not UTF-8"), (b"a\0bcdefg", "NUL"), (b"x" * 5_000_000, "1 MB")]:
        assert message in afterchat("note", "add", "x", "-p", "SHOP", "-b", "-", stdin=content, exits=2).stderr


def test_the_editor_edits_and_what_was_typed_survives_a_conflict(owner, tmp_path):
    def editor(*lines):
        (tmp_path / "editor.py").write_text("\n".join(["import sys", "open(sys.argv[1], 'a').write('Typed')", *lines]))
        return {"VISUAL": f"{sys.executable} {tmp_path / 'editor.py'}", "TMPDIR": str(tmp_path)}

    assert afterchat_json("note", "add", "x", "-p", "SHOP", "--edit", env=editor())["body"] == "Typed"
    assert afterchat_json("note", "edit", "SHOP-N1", "-e", env=editor())["body"] == "Typed\nTyped"
    meanwhile = (
        "import subprocess; subprocess.run([sys.executable, *'-m afterchat note append SHOP-N1 Theirs'.split()])"
    )
    message = afterchat("note", "edit", "SHOP-N1", "-e", env=editor(meanwhile), exits=1).stderr
    assert Path(message.split()[-1]).read_text() == "Typed\nTyped\nTyped"
    assert owner.read("SHOP-N1").body == "Typed\nTyped\nTheirs"


def test_the_shell_completes_commands_words_and_refs(owner):
    def complete(line):
        env = {"_AFTERCHAT_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return [row.partition(",")[2] for row in afterchat(env=env).stdout.split()]

    assert "_AFTERCHAT_COMPLETE" in afterchat("completion", "zsh").stdout
    assert complete("afterchat br") == ["briefing"]
    assert complete("afterchat task add --priority u") == ["urgent"]
    assert [owner.task()] == complete("afterchat task done sh")


def test_help_loads_neither_django_nor_pydantic():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from afterchat.cli import main; main()"
    loaded = python(code, "--help", cold=True, stdout=subprocess.PIPE).communicate()[0].splitlines()[-1].split()
    assert "afterchat.cli.task" in loaded
    assert not {"django", "pydantic", "mcp", "rich"} & set(loaded)


def test_a_users_own_django_settings_are_not_taken_for_ours(owner):
    assert "SHOP" in afterchat("briefing", env={"DJANGO_SETTINGS_MODULE": "their.settings"}).stdout


def all_printed_by(server):
    # It answers only when it has said everything.
    with http(server.url) as client:
        client.get("/sign-in")
    server.terminate()
    return server.stdout.read()


def test_the_first_serve_says_what_to_do_next_and_a_taken_port_what_to_do_instead(unmade_store):
    def printed():
        with serving() as server:
            taken = afterchat("serve", "--port", server.url.rpartition(":")[2], exits=1)
            assert "another --port" in taken.stderr
            return all_printed_by(server)

    first, command = printed(), FORKED_COMMAND[0]
    for step in (f"{command} init", f"claude mcp add afterchat -- {command} mcp", "Say to the model"):
        assert step in first
    afterchat("project", "add", "SHOP")
    assert " init" not in printed()


def test_serve_gives_no_link_once_the_owner_has_a_password(owner):
    owner.set_password(password="a long enough kettle")
    with serving() as server:
        printed = all_printed_by(server)
    assert printed.startswith("To sign in from another browser, `afterchat user link` prints a link.\n")
    assert " init" not in printed


def test_the_real_backlog_survives_and_importing_it_twice_changes_nothing(owner):
    path = shared_data("imports/beads/issues.jsonl")
    report = afterchat_json("import", path, "--project", "SHOP")
    assert (report["tasks"], report["comments"], report["links"], len(report["skipped"])) == (485, 10, 178, 6)
    for issue in map(json.loads, path.read_text().splitlines()):
        task = owner.read(issue["id"])
        assert (task.title, f"{task.created_at:%FT%TZ}") == (" ".join(issue["title"].split()), issue["created_at"])
        assert task.context.startswith(issue.get("description", ""))
        assert set(issue.get("labels", [])) <= set(task.tags)
        assert [entry.text for entry in task.entries] == [comment["text"] for comment in issue.get("comments", [])]
        assert owner.found(issue["id"])[0] == task.ref
    head = owner.validate_ledger().head
    assert "Imported nothing new" in afterchat("import", path.parent, "--project", "SHOP").stdout
    assert owner.validate_ledger().head == head


def test_an_import_that_cannot_begin_creates_nothing(owner, tmp_path):
    (tmp_path / "sheet.csv").write_text("colour\nx\n")
    (tmp_path / "empty").mkdir()
    for path, message in [("missing", "cannot be read"), ("sheet.csv", "not in a format"), ("empty", "has neither")]:
        assert message in afterchat("import", tmp_path / path, "-p", "NEW", exits=1).stderr
    assert "NEW" not in owner.listed(type="project")


def test_an_options_value_may_be_h(owner):
    task = owner.task()
    afterchat("start", task)
    assert afterchat("decision", "Name the flag", "--why", "Short", "-h").stdout.startswith("Usage:")
    afterchat("decision", "Name the flag", "--why", "-h", "--task", task)
    assert "-h" in owner.read("SHOP-N1").body


def test_an_error_that_nobody_reads_keeps_its_status(owner):
    reading, writing = os.pipe()
    os.close(reading)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run([*COMMAND, "task", "done", "SHOP-9"], stderr=writing, env=buffered, check=False)
    os.close(writing)
    assert done.returncode == 1


def test_task_edit_takes_several_refs(owner):
    refs = [owner.task("One"), owner.task("Two")]
    assert afterchat_json("task", "edit", refs[0], "-t", "a")["tags"] == ["a"]
    edited = afterchat("task", "edit", *refs, "--priority", "high")
    assert edited.stdout == "2 tasks updated (priority): SHOP-1, SHOP-2\n"
    assert "No task SHOP-9" in afterchat("task", "edit", *refs, "SHOP-9", "--priority", "low", exits=1).stderr
    assert "--title is for one task" in afterchat("task", "edit", *refs, "--title", "Same", exits=2).stderr
    assert owner.listed(priority="high") == refs
