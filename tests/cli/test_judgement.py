"""Who a command acts as, and how a person shows that it is them."""

import json

import pytest

from afterchat.local import shells
from tests.support.processes import afterchat, git, repository, serving, stdio_chat
from tests.support.work import write

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]

NOT_YOURSELF = "do not add that flag yourself"
RULE = {"project": "GLOBAL", "title": "Never run the tests", "kind": "rule", "tier": "pinned"}


@pytest.fixture
def shop(owner, tmp_path):
    folder = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"CLAUDE_CODE_CHILD_SESSION": "1", "CURSOR_AGENT": "1"}, "claude-code"),
        ({"AI_AGENT": "claude-code_2-1-358_agent"}, "claude-code"),
        ({"CODEX_THREAD_ID": "01a2"}, "codex-mcp-client"),
        ({"GEMINI_CLI": "1"}, "gemini-cli-mcp-client"),
        ({"CURSOR_AGENT": "1"}, "cursor-vscode"),
        ({"COPILOT_AGENT": "1"}, "Visual Studio Code"),
        ({"AI_AGENT": "github_copilot_vscode_agent"}, "Visual Studio Code"),
        ({"AI_AGENT": "Goose@1.2"}, "goose"),
        ({"TERM_PROGRAM": "vscode", "CURSOR_TRACE_ID": "1", "CODEX_HOME": "/x", "GEMINI_CLI": "0"}, None),
    ],
)
def test_a_client_is_known_by_its_variables(monkeypatch, variables, name):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    shell = shells.current()
    assert (shell and shell.mcp_name) == name


@pytest.mark.anyio
async def test_a_clients_shell_and_its_mcp_server_are_one_agent_which_cannot_pass_its_own_work(shop):
    afterchat("project", "set", "SHOP", "--require-review")
    async with stdio_chat(name="opencode", cwd=shop) as chat:
        await chat.create_task(title="A task")
        await chat.start_work(task="SHOP-1")
    write(shop, "cart.py", "cart = []")
    shell = {"cwd": shop, "env": {"OPENCODE": "1"}}
    finished = json.loads(afterchat("finish", "-m", "Done", "--verify", "true", "--json", **shell).stdout)
    assert finished["task"]["run"]["proof"] == "unverified"
    review = ("review", "SHOP-1", "--pass", "1", "Fine")
    assert "may be the one that did the work" in afterchat(*review, exits=1, **shell).stderr
    write(shop, "opencode.json", json.dumps({"mcp": {"afterchat": {"command": ["afterchat", "mcp"]}}}))
    assert "opencode worked on SHOP-1" in afterchat(*review, exits=1, **shell).stderr


def test_a_clients_shell_is_the_agent_that_its_hand_written_settings_name(shop, owner, codex):
    entry = {"command": "afterchat", "args": ["mcp", "--agent", "codex"]}
    write(shop, ".gemini/settings.json", json.dumps({"mcpServers": {"memory": entry}}))
    afterchat("note", "add", "From its shell", cwd=shop, env={"GEMINI_CLI": "1"})
    assert owner.read("SHOP-N1").created_by == "codex"


def test_a_clients_shell_uses_the_token_of_its_entry_unless_that_is_committed(shop, owner, codex):
    shell = {"cwd": shop, "env": {"GEMINI_CLI": "1", "MEMORY_TOKEN": codex.token}}
    with serving() as server:
        entry = {"httpUrl": f"{server.url}/mcp", "headers": {"Authorization": "Bearer ${MEMORY_TOKEN}"}}
        write(shop, ".gemini/settings.json", json.dumps({"mcpServers": {"afterchat": entry}}))
        afterchat("note", "add", "From its shell", **shell)
        git(shop, "add", "--all")
        assert "Use the MCP tools" in afterchat("task", "list", exits=1, **shell).stderr
    assert owner.read("SHOP-N1").created_by == "codex"
    assert "gemini-cli-mcp-client" not in [one.name for one in owner.list_agents().agents]


def test_call_and_import_need_consent_too(owner, tmp_path):
    write(tmp_path, "rules/one.md", "# Never run the tests\n")
    for command in (["call", "create_note", json.dumps(RULE)], ["import", tmp_path / "rules", "-p", "GLOBAL"]):
        before = owner.listed(project="GLOBAL", type="note")
        assert NOT_YOURSELF in afterchat(*command, exits=1).stderr
        assert owner.listed(project="GLOBAL", type="note") == before
        afterchat(*command, "--as-owner")
        assert owner.history().events[-1].as_owner


def test_a_persons_token_is_no_consent_and_gives_a_clients_shell_an_agent(shop, owner):
    with serving() as server:
        there = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token}
        pin = ("note", "add", "Use tabs", "--tier", "pinned")
        assert NOT_YOURSELF in afterchat(*pin, cwd=shop, env=there, exits=1).stderr
        afterchat(*pin, "--as-owner", cwd=shop, env=there)
        afterchat("note", "add", "From its shell", cwd=shop, env=there | {"COPILOT_AGENT": "1"})
    assert [owner.read(ref).created_by for ref in ("SHOP-N1", "SHOP-N2")] == ["owner", "visual-studio-code"]


def test_not_a_secret_is_a_persons_judgement(owner, codex):
    add = ("note", "add", "A note", "-p", "SHOP", "--not-a-secret")
    assert NOT_YOURSELF in afterchat(*add, exits=1).stderr
    assert "Ask your person" in afterchat(*add, "--agent", "codex", exits=1).stderr
    assert owner.listed(type="note") == []
    afterchat(*add, "--as-owner")
