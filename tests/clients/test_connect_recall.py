import json
import re
import tomllib

import pytest

from tests.support.work import write

pytestmark = pytest.mark.sqlite
HOOKS = {
    "claude": ("my shop/.claude/settings.local.json", "prompt tool subagent-start"),
    "codex": ("user/.codex/hooks.json", "prompt tool subagent-start"),
    "gemini": ("user/.gemini/settings.json", "prompt tool compact"),
    "opencode": ("user/.config/opencode/plugins/afterchat.js", "prompt tool"),
    "cursor": ("user/.cursor/hooks.json", "tool compact"),
    "vscode": ("user/.copilot/hooks/afterchat.json", "tool subagent-start compact"),
    "vibe": ("user/.vibe/hooks.toml", "tool"),
}


def events_in(file):
    found = re.findall(r'hook(?: |", ")([a-z-]+)(?: |", ")--client', file.read_text() if file.exists() else "")
    return sorted(event for event in found if event != "session-start")


@pytest.mark.parametrize("client", HOOKS)
def test_it_gets_the_hooks_that_it_allows_and_each_can_be_turned_off(desk, tmp_path, client):
    file, events = tmp_path / HOOKS[client][0], sorted(HOOKS[client][1].split())
    before = desk.files()
    desk.run("connect", client)
    assert events_in(file) == events
    desk.run("connect", client, "--no-prompt-hook", "--no-tool-hook", "--no-subagent-hook")
    assert "was connected already" in desk.run("connect", client).stdout
    assert events_in(file) == []
    desk.run("connect", client, "--tool-hook")
    assert [event for event in events_in(file) if event != "compact"] == ["tool"]
    desk.run("connect", client, "--remove")
    assert desk.files() == before


def test_vibes_own_hooks_stay(desk):
    own = '# Mine\n[[hooks]]\nname = "lint"\ntype = "post_tool"\ncommand = "make lint"\n'
    write(desk.home, ".vibe/hooks.toml", own)
    desk.run("connect", "vibe", "--stop-hook")
    hooks = tomllib.loads((desk.home / ".vibe/hooks.toml").read_text())["hooks"]
    assert [(one["name"], one["type"]) for one in hooks] == [
        ("lint", "post_tool"),
        ("afterchat-tool", "post_tool"),
        ("afterchat-stop", "post_agent"),
    ]
    desk.run("connect", "vibe", "--remove")
    assert (desk.home / ".vibe/hooks.toml").read_text() == own


def test_doctor_tells_a_set_up_without_them_from_one_that_turned_them_off(desk):
    desk.run("connect", "claude", "--no-tool-hook")
    assert "[pass] claude recall: its hooks: prompt on, tool turned off" in desk.run("doctor").stdout
    file = desk.home / ".config/afterchat/clients/claude.connections.json"
    [connection] = json.loads(file.read_text())
    del connection["turned_off"]
    file.write_text(json.dumps([connection]))
    assert re.search(r"\[warn\] claude recall: these hooks are missing.*: tool", desk.run("doctor").stdout)
