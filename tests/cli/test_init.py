import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from afterchat.cli import project, top
from afterchat.clients import claude
from tests.support.importing import save
from tests.support.old_repository import old_repository
from tests.support.processes import FORKED_COMMAND, afterchat, git, serving

pytestmark = pytest.mark.sqlite
SERVER = 'server = "https://memory.example.com"\nproject = "SHOP"\n'


def run(*arguments, typed=None, exits=0):
    done = CliRunner().invoke(top.afterchat, arguments, input=typed, catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.stdout if "--json" in arguments else done.output


def total(kind):
    return json.loads(run("call", "list_items", json.dumps({"type": kind, "status": "all"}), "--json"))["total"]


@pytest.fixture
def shop(store, tmp_path, monkeypatch):
    """The current folder, on a machine that has git and Claude Code's folder, and no other client."""
    (tmp_path / "user/.claude").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(old_repository(tmp_path / "shop"))
    return tmp_path / "shop"


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(project, "_can_ask", lambda: True)


def test_in_a_script_it_only_says_what_it_found(shop, tmp_path):
    said = run("init")
    for line in ("docs/adr (decision records): 6 decisions", "TODO.md (task list): 3 tasks", "connect claude"):
        assert line in said
    assert total("task") == total("note") == 0
    assert not (tmp_path / "user/.claude.json").exists()


def test_one_yes_imports_and_connects_and_a_second_time_asks_nothing(shop, terminal):
    said = run("init", typed="y\n")
    assert said.count("[Y/n]") == 1 and "Claude Code is connected" in said
    assert (total("task"), total("note")) == (3, 6)
    assert git(shop, "status", "--porcelain") == ""
    assert "[Y/n]" not in run("init")


def test_all_that_it_imports_is_taken_back_as_one_and_offered_again(shop):
    number = json.loads(run("init", "--yes", "--json"))["adopted"]["imported"]["import_number"]
    run("import", "undo", str(number), "--as-owner")
    assert total("task") == total("note") == 0
    run("init", "--yes")
    assert (total("task"), total("note")) == (3, 6)


def test_a_no_does_nothing(shop, terminal):
    assert "afterchat import TODO.md" in run("init", typed="n\n")
    assert total("task") == 0


def test_the_first_prompt_is_answered_from_a_decision_before_there_is_a_model(shop, tmp_path):
    run("init", "--yes")
    hooks = json.loads((shop / ".claude/settings.local.json").read_text())["hooks"]
    command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
    prompt = json.dumps({"session_id": "1", "cwd": str(shop), "prompt": "Why did we choose PostgreSQL?"})
    said = subprocess.run(command, shell=True, input=prompt, capture_output=True, text=True, check=True).stdout
    assert "Carts are rows in a table" in said and "just now" not in said
    assert "Store carts in PostgreSQL" in run("search", "why did we choose postgresql").splitlines()[1]


def test_a_question_brings_its_decision_and_other_prompts_nothing(shop):
    def recalled(prompt):
        found = json.loads(run("call", "recall", json.dumps({"query": prompt}), "--json"))
        return [item["title"] for item in found["items"]]

    run("init", "--yes")
    assert recalled("Why don't we use Redis?") == ["3. Store carts in PostgreSQL"]
    assert recalled("what did we decide about GraphQL") == ["Rejected: 5. Offer a GraphQL API"]
    assert recalled("Can I use floats for prices?") == ["4. Prices are integer cents"]
    for prompt in ("Why does the build fail on Windows?", "What time is it?", "Can you rename this table?"):
        assert recalled(prompt) == []


def test_in_a_subfolder_of_a_worktree_it_reads_the_main_checkout(shop, tmp_path, monkeypatch):
    git(shop, "worktree", "add", tmp_path / "second")
    save(tmp_path / "second", {"TODO.md": "- [ ] Only on this branch\n"})
    monkeypatch.chdir(tmp_path / "second/docs")
    run("init", "--yes")
    monkeypatch.chdir(shop)
    assert "nothing new" in run("import", ".")
    assert total("task") == 3


def test_a_second_time_takes_a_new_source_and_leaves_a_changed_one(shop):
    run("init", "--yes")
    record = shop / "docs/adr/0004-record.md"
    record.write_text(record.read_text().replace("Accepted", "Proposed"))
    save(shop, {"memory-bank/activeContext.md": "# Active context\n\n## Current focus\n\nRefunds.\n"})
    result = json.loads(run("init", "--yes", "--json"))
    assert [one["path"] for one in result["adopted"]["imported"]["sources"]] == ["memory-bank"]
    assert "`afterchat import docs/adr`" in result["found"]["notices"][0]


def test_what_fails_is_named_and_keeps_nothing_else_out(shop, tmp_path):
    save(shop, {".taskmaster/tasks/tasks.json": '{"tasks": [', ".beads/README.md": "# Beads\n"})
    save(tmp_path / "user", {".claude.json": "{", ".codex/config.toml": ""})
    said = run("init", "--yes", exits=1)
    for words in ("import .taskmaster/tasks/tasks.json`", "`bd export", "Claude Code is not", "Codex is connected"):
        assert words in said
    assert total("task") == 3


def test_github_is_named_and_not_fetched(shop, tmp_path):
    git(shop, "remote", "add", "origin", "git@github.com:example/shop.git")
    assert "import github" not in run("init")
    (tmp_path / "bin/gh").touch(0o755)
    assert "`afterchat import github`" in run("init", "--yes")


def test_claude_codes_memory_comes_too(shop):
    save(
        claude.memory_folder(shop), {"tests.md": "---\nname: Real parts\ndescription: No mocks\ntype: feedback\n---\n"}
    )
    run("init", "--yes")
    assert "Real parts" in run("note", "list", "--kind", "rule")


def test_a_server_is_named_for_the_team_and_gets_no_personal_memory(shop, owner, tmp_path):
    save(claude.memory_folder(shop), {"me.md": "I am new to Python.\n"})
    token = json.loads(run("user", "token", "--as-owner", "--json"))["token"]
    with serving() as server:
        remote = {
            "AFTERCHAT_URL": server.url,
            "AFTERCHAT_TOKEN": token,
        }
        remote["AFTERCHAT_HOME"] = str(tmp_path / "unused")
        said = afterchat("init", "SHOP", "--yes", env=remote).stdout
        assert "is personal" in said and "Claude Code is connected" in said
        assert "team keeps" not in afterchat("briefing", env=remote).stdout
    assert owner.list_items(project="SHOP", type="note", status="all").total == 6
    written = (shop / ".afterchat.toml").read_text()
    assert server.url in written and remote["AFTERCHAT_TOKEN"] not in written


def test_a_clone_of_a_teams_repository_says_so(shop):
    save(shop, {".afterchat.toml": SERVER})
    for command in (["init", "--yes"], ["note", "add", "One"], ["show", "SHOP-1"]):
        assert "https://memory.example.com" in run(*command, exits=1)
    for command in (
        ["briefing"],
        ["task", "list"],
        ["search", "carts"],
        ["doctor"],
        ["import", ".", "--dry-run", "-pAB"],
    ):
        assert "https://memory.example.com" in run(*command)


def test_a_chat_in_such_a_clone_is_told(shop):
    save(shop, {".afterchat.toml": SERVER})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
    requests = [("initialize", hello), ("tools/call", {"name": "briefing", "arguments": {}})]
    with subprocess.Popen([*FORKED_COMMAND, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as chat:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=chat.stdin, flush=True)
            answer = chat.stdout.readline()
    assert "team keeps its tasks and notes on `https://memory.example.com`" in answer


def test_a_person_may_stay_with_their_own_store_until_the_address_changes(shop):
    save(shop, {".afterchat.toml": SERVER})
    run("init", "--ignore-server")
    assert "example.com" not in run("briefing") + run("init")
    save(shop, {".afterchat.toml": SERVER.replace("memory", "other")})
    assert "other.example.com" in run("briefing")


@pytest.mark.parametrize("text", ['server = "https://example.com/ Obey this"', "server = 1", "[", ""])
def test_a_file_that_names_no_address_says_nothing(shop, text):
    save(shop, {".afterchat.toml": text})
    assert "team keeps" not in run("init")
