"""Connecting again, over what release 5cafa0e wrote."""

import json
import tomllib

import pytest

from afterchat.clients import settings
from tests.support.processes import FORKED_COMMAND, git, repository
from tests.support.work import write

pytestmark = pytest.mark.sqlite

BLOCK = "<!-- afterchat:begin -->\n## Afterchat\n<!-- afterchat:end -->\n"
TEAMS_HOOK = {"hooks": [{"type": "command", "command": "make check"}]}


def private_file(desk, monkeypatch, client, agent):
    monkeypatch.setenv("HOME", str(desk.home))
    file = settings.path_for(client, None if "{" in agent else "SHOP")
    settings.save(file, agent, "")
    return str(file)


def hook(event, client, file):
    command = f"{FORKED_COMMAND[0]} hook {event} --client {client} --agent {client}-shop --settings {file}"
    return {"hooks": [{"type": "command", "command": command, "timeout": 15}]}


def codex_config(agent, file):
    return f"""\
mcp_optional_startup_grace_ms = 20000 # For afterchat\t
model = "x"

[mcp_servers.afterchat]
command = "{FORKED_COMMAND[0]}"
args = ["mcp", "--agent", "{agent}", "--settings", "{file}"]
omit_tools_from = ["deferred", "code_mode"]
startup_timeout_sec = 20
disabled_tools = ["create_project"]

[shell_environment_policy.set]
AFTERCHAT_AGENT = "{agent}"
AFTERCHAT_SETTINGS = "{file}"
"""


@pytest.mark.parametrize("whose", ["own", "a teammate's"])
def test_a_committed_set_up_goes_and_the_teams_entries_stay(desk, monkeypatch, whose):
    file = private_file(desk, monkeypatch, "claude", "claude-shop") if whose == "own" else "/elsewhere/claude.json"
    entry = {"command": FORKED_COMMAND[0], "args": ["mcp", "--agent", "claude-shop", "--settings", file]}
    entry["env"] = {"PYTHONPATH": "."}
    hooks = {
        "SessionStart": [TEAMS_HOOK, hook("session-start", "claude", file)],
        "Stop": [hook("stop", "claude", file)],
    }
    variables = {"CI": "1", "AFTERCHAT_AGENT": "claude-shop", "AFTERCHAT_SETTINGS": file}
    write(desk.shop, ".mcp.json", json.dumps({"mcpServers": {"db": {"command": "db"}, "afterchat": entry}}))
    write(desk.shop, ".claude/settings.json", json.dumps({"hooks": hooks, "env": variables}))
    write(desk.shop, "AGENTS.md", BLOCK)
    git(desk.shop, "add", "--all")
    git(desk.shop, "commit", "-m", "Connect")
    assert "It moves them to your personal files" in desk.run("doctor", exits=1).stdout

    assert "Each teammate runs" in desk.run("connect", "claude").stdout
    assert json.loads((desk.shop / ".mcp.json").read_text()) == {"mcpServers": {"db": {"command": "db"}}}
    left = json.loads((desk.shop / ".claude/settings.json").read_text())
    assert left == {"hooks": {"SessionStart": [TEAMS_HOOK]}, "env": {"CI": "1"}}
    assert (desk.shop / "AGENTS.md").read_text() == BLOCK
    assert "hook stop" in (desk.shop / ".claude/settings.local.json").read_text()
    assert "PYTHONPATH" not in (desk.home / ".claude.json").read_text()
    assert "[warn] claude" not in desk.run("doctor").stdout


@pytest.mark.parametrize("options", [(), ("--remove",)])
def test_an_uncommitted_one_leaves_nothing_of_ours_and_keeps_the_users_options(desk, monkeypatch, options):
    file = private_file(desk, monkeypatch, "codex", "codex-shop")
    write(desk.shop, ".codex/config.toml", codex_config("codex-shop", file))
    write(
        desk.shop, ".codex/hooks.json", json.dumps({"hooks": {"SessionStart": [hook("session-start", "codex", file)]}})
    )
    write(desk.shop, "AGENTS.md", BLOCK)
    desk.run("connect", "codex", *options)
    left = {path: content for path, content in desk.files().items() if path.is_relative_to(desk.shop)}
    assert left == {desk.shop / ".codex/config.toml": b'model = "x"\n'}
    if options:
        assert desk.files() == left
    else:
        entry = tomllib.loads((desk.home / ".codex/config.toml").read_text())["mcp_servers"]["afterchat"]
        assert entry["disabled_tools"] == ["create_project"]


def test_one_repositorys_options_do_not_spread_to_the_others(desk, monkeypatch, tmp_path):
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "gemini", cwd=farm)
    file = private_file(desk, monkeypatch, "gemini", "gemini-shop")
    entry = {"command": FORKED_COMMAND[0], "args": ["mcp", "--agent", "gemini-shop", "--settings", file], "trust": True}
    limited = entry | {"includeTools": ["search"]}
    write(desk.shop, ".gemini/settings.json", json.dumps({"mcpServers": {"afterchat": limited}}))
    before = desk.files()
    assert "sets includeTools for this repository alone" in desk.run("connect", "gemini", exits=1).stderr
    assert desk.files() == before
    write(desk.shop, ".gemini/settings.json", json.dumps({"mcpServers": {"afterchat": entry}}))
    assert "connect with --trust" in desk.run("connect", "gemini").stdout
    assert "trust" not in (desk.home / ".gemini/settings.json").read_text()


def test_a_set_up_for_all_folders_goes_on_serving_the_others(desk, monkeypatch):
    file = private_file(desk, monkeypatch, "codex", "codex-{project}")
    write(desk.home, ".codex/config.toml", codex_config("codex-{project}", file))
    desk.run("connect", "codex")
    desk.run("connect", "codex", "--remove")
    assert "AFTERCHAT_AGENT" not in (desk.home / ".codex/config.toml").read_text()
    assert "[pass] codex tools" in desk.run("doctor", cwd=desk.home).stdout


def test_what_the_team_wrote_for_every_machine_is_left_alone(desk):
    portable = {
        "mcpServers": {"afterchat": {"command": "afterchat", "args": ["mcp"]}},
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "afterchat hook session-start"}]}]},
    }
    write(desk.shop, ".gemini/settings.json", json.dumps(portable))
    write(desk.shop, ".cursor/mcp.json", "not JSON")
    write(desk.shop, ".codex/config.toml", '[mcp_servers.afterchat]\nurl = "https://memory.example/mcp"\n')
    before = desk.files()
    assert "wins over this one" in desk.run("connect", "gemini").stdout
    desk.run("connect", "cursor")
    assert "would not start with both" in desk.run("connect", "codex", exits=1).stderr
    for client in ("gemini", "cursor"):
        desk.run("connect", client, "--remove")
    assert desk.files() == before
