"""A connection is of one repository with its subfolders and worktrees, and leaves nothing for git to add."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.processes import git, repository, stdio_chat
from tests.support.work import commit, write

pytestmark = pytest.mark.sqlite


def list_of(desk, client):
    return str(desk.home / f".config/afterchat/clients/{client}.connections.json")


def hook(desk, client, folder, event="session-start", **options):
    arguments = ("hook", event, "--client", client, "--connections", list_of(desk, client))
    return desk.run(*arguments, cwd=desk.home, stdin=json.dumps({"cwd": str(folder)}), **options).stdout.strip()


@pytest.mark.anyio
async def test_it_holds_in_a_new_worktrees_subfolder_and_in_no_other_repository(desk, owner, tmp_path):
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "codex")
    git(desk.shop, "worktree", "add", tmp_path / "second")
    (deep := tmp_path / "second/src").mkdir()
    async with stdio_chat("--connections", list_of(desk, "codex"), cwd=deep, env={"AFTERCHAT_AGENT": "x"}) as chat:
        await chat.create_note(title="From a worktree")
    assert owner.read("SHOP-N1").created_by == "codex-shop"
    assert "You are codex-shop" in hook(desk, "codex", deep)
    async with stdio_chat("--connections", list_of(desk, "codex"), cwd=farm) as chat:
        assert (await chat.client.list_tools()).tools == []
    assert hook(desk, "codex", farm) == "{}"
    assert "none is connected here" in desk.run("doctor", cwd=farm).stdout


def test_each_repository_keeps_its_own_connection_until_the_last_goes(desk, tmp_path):
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "gemini", "--stop-hook")
    desk.run("connect", "gemini", cwd=farm)
    assert "AfterAgent" in (desk.home / ".gemini/settings.json").read_text()
    desk.run("connect", "gemini", "--remove")
    assert "AfterAgent" not in (desk.home / ".gemini/settings.json").read_text()
    assert hook(desk, "gemini", desk.shop) == "{}"
    moved = farm.rename(tmp_path / "moved")
    assert "You are gemini-farm" in hook(desk, "gemini", moved)
    shutil.rmtree(moved)
    desk.run("connect", "gemini", "--remove", "--scope", "user")
    assert desk.files() == {}


def test_claude_connected_from_a_worktree_outlives_it(desk, tmp_path):
    git(desk.shop, "worktree", "add", second := tmp_path / "second")
    desk.run("connect", "claude", cwd=second)
    assert git(desk.shop, "status", "--porcelain") == git(second, "status", "--porcelain") == ""
    git(desk.shop, "worktree", "remove", second)
    assert "[pass] claude briefing" in desk.run("doctor").stdout
    assert (desk.home / ".claude.json").stat().st_mode & 0o077 == 0
    assert hook(desk, "claude", desk.shop, env={"AFTERCHAT_HARNESS_MCP": "mcp.json"}) == "{}"


@pytest.mark.parametrize(("path", "text"), [(".claude/settings.local.json", "{}"), (".gitignore", "!.claude/**")])
def test_claudes_local_file_is_not_used_where_git_would_take_it(desk, path, text):
    write(desk.shop, path, text)
    commit(desk.shop, "README")
    git(desk.shop, "add", "--all")
    before = git(desk.shop, "status", "--porcelain", "-uall")
    desk.run("connect", "claude")
    assert git(desk.shop, "status", "--porcelain", "-uall") == before
    assert "[pass] claude briefing" in desk.run("doctor").stdout


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:.*roots.*")
async def test_vscode_is_asked_for_its_folder_since_it_starts_the_server_elsewhere(desk, owner):
    from mcp import types

    def opened(folder):
        async def roots(_):
            return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri())])

        entry = json.loads((desk.home / ".config/Code/User/mcp.json").read_text())["servers"]["afterchat"]
        return stdio_chat(*entry["args"][1:], cwd=desk.home, list_roots_callback=roots)

    desk.run("connect", "vscode")
    async with opened(desk.shop) as chat:
        await chat.create_note(title="From the editor")
    assert owner.read("SHOP-N1").created_by == "vscode-shop"
    async with opened(desk.home) as chat:
        assert (await chat.client.list_tools()).tools == []


def test_an_interrupted_removal_is_finished_by_the_next(desk):
    desk.run("connect", "vibe")
    Path(list_of(desk, "vibe")).unlink()
    desk.run("connect", "vibe", "--remove")
    assert desk.files() == {}


def test_a_clients_shell_keeps_its_agent_in_another_folder(desk, owner, tmp_path):
    desk.run("connect", "codex")
    desk.shell_of_codex("note", "add", "From elsewhere", "-p", "SHOP", cwd=tmp_path)
    assert owner.read("SHOP-N1").created_by == "codex-shop"
    owner.revoke_agent(name="codex-shop")
    assert "revoked" in desk.shell_of_codex("show", "SHOP-N1", cwd=tmp_path, exits=1).stderr
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "codex", cwd=farm)
    assert "which agent you are" in desk.shell_of_codex("show", "SHOP-N1", cwd=tmp_path, exits=1).stderr


def test_a_clients_shell_uses_the_store_of_an_entry_that_was_written_by_hand(desk, owner, store):
    write(
        desk.home,
        ".codex/config.toml",
        f'[mcp_servers.afterchat]\ncommand = "afterchat"\nargs = ["mcp"]\nenv = {{AFTERCHAT_HOME = "{store}"}}\n',
    )
    desk.shell_of_codex("note", "add", "From its shell")
    assert owner.read("SHOP-N1").created_by == "codex-mcp-client"


def test_a_connection_outlives_a_rebinding_and_the_disconnecting_of_a_copy(desk, tmp_path):
    desk.run("connect", "gemini")
    copy = shutil.copytree(desk.shop, tmp_path / "copy")
    desk.run("connect", "gemini", "--remove", cwd=copy)
    desk.run("init", "SHOP", "--rebind", "--as-owner")
    assert "You are gemini-shop" in hook(desk, "gemini", desk.shop)


def test_a_blank_agent_flag_leaves_a_clients_shell_its_agent_and_its_store(desk, owner):
    desk.run("connect", "codex")
    desk.shell_of_codex("note", "add", "Mine", "--agent", " ")
    assert owner.read("SHOP-N1").created_by == "codex-shop"
