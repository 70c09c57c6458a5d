import codecs
import json
import tomllib

import pytest

from afterchat.clients import CLIENTS
from tests.support.processes import FORKED_COMMAND, git, repository, serving
from tests.support.work import write

pytestmark = pytest.mark.sqlite

OTHER = '{\n\t// Mine\n\t"%s": {\n\t\t"other": {"command": "x", "env": {"KEY": "hunter2"}} // Keep\n\t},\n}\n'
HOOKS = '{"hooks": {"SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "echo hi"}]}]}}'
IN_USE = {
    ".claude.json": OTHER % "mcpServers",
    ".codex/config.toml": '# Mine\nmodel = "x"  # Keep\n\n[mcp_servers.other]\ncommand = "x"\n\n# Last\n[tui]\na = 1\n',
    ".codex/hooks.json": HOOKS + "\n",
    ".codex/AGENTS.md": "# Mine\n\nNo line break at the end",
    ".gemini/settings.json": (OTHER % "mcpServers").replace("\n", "\r\n"),
    ".config/opencode/opencode.jsonc": OTHER % "mcp",
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "stop": [\n      {"command": "x"}\n    ]\n  }\n}\n',
    ".config/Code/User/mcp.json": codecs.BOM_UTF8.decode() + OTHER % "servers",
    ".vibe/config.toml": '[[mcp_servers]]\nname = "other"  # Keep\n',
}


@pytest.mark.parametrize("client", CLIENTS)
def test_connecting_twice_and_removing_leaves_every_file_as_it_was(desk, client):
    for path, text in IN_USE.items():
        (desk.home / path).parent.mkdir(parents=True, exist_ok=True)
        (desk.home / path).write_bytes(text.encode())
    write(desk.shop, ".claude/settings.local.json", HOOKS)
    write(desk.shop, ".gitignore", "/.*")
    before = desk.files()
    said = desk.run("connect", client, "--stop-hook").stdout
    connected = desk.files()
    assert f"as the agent {client}-shop" in said and "hunter2" not in said
    assert all(str(file) in said for file in connected if connected[file] != before.get(file))
    assert git(desk.shop, "status", "--porcelain") == ""
    assert all(b"Keep" in connected[file] for file in before if b"Keep" in before[file])
    assert "connected already" in desk.run("connect", client).stdout and desk.files() == connected
    assert f"writes go to SHOP, as {client}-shop" in desk.run("doctor", exits=int(client == "claude")).stdout
    desk.run("connect", client, "--remove")
    assert desk.files() == before


def test_each_gets_the_settings_that_defeat_lazy_loading_and_its_shell_acts_as_its_agent(desk, owner):
    assert "would be connected" in desk.run("connect", "codex", "--dry-run").stdout
    assert (desk.files(), owner.list_agents().agents) == ({}, [])
    assert "Approve Afterchat's hooks in `/hooks`" in desk.run("connect", "codex").stdout
    desk.run("connect", "claude")
    codex = tomllib.loads((desk.home / ".codex/config.toml").read_text())
    claude = json.loads((desk.home / ".claude.json").read_text())["projects"][str(desk.shop)]["mcpServers"]["afterchat"]
    assert codex["mcp_servers"]["afterchat"]["omit_tools_from"] == ["deferred", "code_mode"]
    assert (claude["alwaysLoad"], claude["command"], claude["args"][0]) == (True, FORKED_COMMAND[0], "mcp")
    desk.shell_of_codex("note", "add", "From its shell")
    assert owner.read("SHOP-N1").created_by == "codex-shop"
    assert [(one.write, one.has_token) for one in owner.list_agents().agents] == [(["SHOP"], False)] * 2
    desk.run("connect", "codex", "--remove")
    desk.run("connect", "claude", "--remove")
    assert desk.files() == {}


def test_what_cannot_be_parsed_is_refused_and_nothing_is_changed(desk, owner, tmp_path):
    for client, path, text, words in [
        ("claude", ".claude.json", '{\n"projects": {,}}', "line 2"),
        ("claude", ".claude.json", '{"projects": []}', "projects is not an object"),
        ("codex", ".codex/config.toml", "a = \n", "not valid TOML"),
        ("gemini", ".gemini/GEMINI.md", "<!-- afterchat:begin -->\nMine", "not in pairs"),
        ("vibe", ".config/afterchat/clients/vibe.connections.json", "[1]", "Delete it"),
    ]:
        write(desk.home, path, text)
        before = desk.files()
        refusal = desk.run("connect", client, exits=1).stderr
        assert path in refusal and words in refusal and desk.files() == before
    assert owner.list_agents().agents == []
    assert "afterchat init" in desk.run("connect", "cursor", cwd=repository(tmp_path / "unbound"), exits=1).stderr


def test_for_a_user_each_repository_gets_its_own_agent_and_project(desk, owner, tmp_path):
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "codex", "--scope", "user", cwd=desk.home)
    for folder, key in ((desk.shop, "SHOP"), (farm, "FARM")):
        assert f"writes go to {key}, as codex-{key.lower()}" in desk.run("doctor", cwd=folder).stdout
    desk.shell_of_codex("note", "add", "Soil", cwd=farm)
    assert owner.read("FARM-N1").created_by == "codex-farm"
    assert "may not write to SHOP" in desk.shell_of_codex("note", "add", "x", "-p", "SHOP", cwd=farm, exits=1).stderr


def test_for_a_server_the_token_is_the_agents_own_and_stays_out_of_the_repository(desk, owner, tmp_path):
    ada = owner.new_person("ada", writer="SHOP")
    with serving() as server:
        there = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": ada.token}
        desk.run("connect", "claude", env=there)
        [private] = desk.home.glob(".config/afterchat/clients/claude-*.json")
        token = json.loads(private.read_text())["AFTERCHAT_TOKEN"]
        assert token != ada.token and private.stat().st_mode & 0o077 == 0
        assert not any(b"afc_" in content for content in desk.files().values())
        assert "writes go to SHOP, as ada-claude-shop" in desk.run("doctor", env=there).stdout
        assert "keeps your own token" in desk.run("connect", "gemini", "--scope", "user", env=there).stdout
        assert "writes go to SHOP, as ada-gemini-shop" in desk.run("doctor", env=there).stdout
        # A second machine must not shut the first one out.
        assert "ada-claude-shop-2," in desk.run("connect", "claude", env=there | {"HOME": str(tmp_path)}).stdout


def test_for_a_hosted_chat_it_checks_the_address_and_prints_the_steps(desk):
    with serving() as server:
        said = desk.run("connect", "chatgpt", exits=1).stdout
        assert [line.split(":")[0] for line in said.splitlines()[:3]] == [
            "[FAIL] address",
            "[pass] server",
            "[pass] discovery",
        ], said
        assert f"{server.url}/mcp/research" in said
    with serving("--public-url", "https://memory.example") as server:
        assert "[FAIL] discovery" in desk.run("connect", "claude-ai", "--url", server.url, exits=1).stdout


def write_all(folder, files):
    for path, text in files.items():
        write(folder, path, text)


def hooks(*commands, **more):
    return json.dumps({"hooks": {"SessionStart": [{**more, "hooks": [{"command": one} for one in commands]}]}})


def test_a_users_own_hooks_settings_and_quoted_marks_are_kept_and_no_token_is_kept_or_shown(desk):
    secret = "afc_" + "x" * 43
    by_hand = {"command": "afterchat", "env": {"AFTERCHAT_TOKEN": secret}, "headers": {"A": "Bearer hunter2"}}
    quoted = "```\n<!-- afterchat:begin -->\nMine\n<!-- afterchat:end -->\n```\n"
    codex = "# Slow\nmcp_optional_startup_grace_ms = 5000\n\n[mcp_servers.afterchat]\ncommand = 'x'\n\n"
    local = {"projects": {str(desk.shop): {"mcpServers": {"afterchat": by_hand}}}}
    write_all(desk.home, {".claude.json": json.dumps(local), ".codex/AGENTS.md": quoted})
    write_all(desk.shop, {".claude/settings.local.json": hooks("./setup.sh && afterchat hook session-start")})
    write_all(desk.home, {".codex/config.toml": codex + "# DANGER\n[a]\nb = 1\n\n[c]\nd = 1\n"})
    assert "of your own, for every folder" in desk.run("connect", "codex", exits=1).stderr
    said = desk.run("connect", "claude").stdout + desk.run("connect", "codex", "--scope", "user").stdout
    assert secret not in said + (desk.home / ".claude.json").read_text() and "hunter2" not in said
    assert tomllib.loads((desk.home / ".codex/config.toml").read_text())["mcp_optional_startup_grace_ms"] == 20_000
    write_all(desk.home, {".codex/AGENTS.override.md": "Made since"})
    desk.run("connect", "codex", "--remove", "--scope", "user")
    desk.run("connect", "claude", "--remove")
    assert "./setup.sh &&" in (desk.shop / ".claude/settings.local.json").read_text()
    assert (desk.home / ".codex/AGENTS.md").read_text() == quoted
    left = (desk.home / ".codex/config.toml").read_text()
    assert left.startswith("# Slow\nmcp_optional_startup_grace_ms = 5000\n") and "# DANGER\n[a]" in left


def test_a_start_hook_that_runs_only_at_some_starts_fails_the_doctor_and_is_mended(desk):
    desk.run("connect", "claude")
    file = desk.shop / ".claude/settings.local.json"
    [[hook]] = (group["hooks"] for group in json.loads(file.read_text())["hooks"]["SessionStart"])
    file.write_text(hooks(hook["command"], matcher="startup"))
    assert "runs only on startup" in desk.run("doctor", exits=1).stdout
    desk.run("connect", "claude")
    assert ["matcher" in group for group in json.loads(file.read_text())["hooks"]["SessionStart"]] == [False]


def test_it_gives_no_right_back_no_token_and_no_other_store_unasked(desk, owner, tmp_path):
    desk.run("connect", "codex")
    owner.revoke_agent(name="codex-shop", write="SHOP")
    assert "--as-owner" in desk.run("connect", "codex", exits=1).stderr
    assert "may not write to SHOP" in desk.run("note", "add", "x", "--agent", "codex-{project}", exits=1).stderr
    for asked in ({"project": "FARM"}, {"project": "SHOP", "needs_token": True}):
        desk.run("call", "enlist_client", json.dumps({"client": "x", "apply": True, **asked}), exits=1)
    desk.run("connect", "codex", "--as-owner")
    assert [(one.name, one.write) for one in owner.list_agents().agents] == [("codex-shop", ["SHOP"])]
    other = {"AFTERCHAT_HOME": str(tmp_path / "other"), "AFTERCHAT_DATABASE_URL": ""}
    assert "first run it with --remove" in desk.run("connect", "codex", env=other, exits=1).stderr
    assert "To use and check that one" in desk.run("doctor", env=other).stdout


def test_removing_at_user_scope_takes_the_private_file_and_leaves_a_links_target(desk):
    write_all(desk.home, {"dotfiles/gemini.json": "{}", ".gemini/GEMINI.md": "Mine"})
    (desk.home / ".gemini/settings.json").symlink_to(desk.home / "dotfiles/gemini.json")
    desk.run("connect", "gemini", "--scope", "user", env={"AFTERCHAT_SETTINGS": str(desk.home / "gone.json")})
    desk.run("connect", "gemini", "--scope", "user", "--remove")
    assert json.loads((desk.home / ".gemini/settings.json").read_text()) == {}
    assert not list(desk.home.rglob("clients/*.json"))
