import json

import pytest

from afterchat.clients.editing.changes import Changes
from afterchat.content.text import shown
from afterchat.harness import presets, replies, roles
from tests.support.work import write

pytestmark = pytest.mark.sqlite
LOOSENING = ("dangerously", "yolo", "--auto", "acceptEdits", "auto_edit", "workspace-write", "skip-trust")


@pytest.mark.parametrize("name", presets.PRESETS)
def test_no_check_is_switched_off_unless_that_is_asked_for(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "user"))

    def loosens(allow):
        turn = presets.Turn([], {"afterchat": ["afterchat", "mcp"]}, {}, allow, None, None, tmp_path)
        return any(word in " ".join(presets.PRESETS[name](turn)) for word in LOOSENING)

    assert (loosens("own"), loosens("all")) == (False, True)


def test_gemini_keeps_the_users_settings_and_sign_in_and_theirs_are_not_changed(tmp_path, monkeypatch):
    theirs, ours = tmp_path / "user/.gemini", tmp_path / "role/.gemini"
    monkeypatch.setenv("GEMINI_CLI_HOME", str(theirs.parent))
    write(theirs, "settings.json", before := '{"tools": {"exclude": ["web_fetch"]} // Mine\n}')
    write(theirs, "oauth_creds.json", "{}")
    for _ in range(2):
        presets.PRESETS["gemini"](presets.Turn([], {"afterchat": ["x"]}, {}, "own", None, None, ours.parent))
    settings = Changes().read(ours / "settings.json")
    assert (settings.get("tools", "exclude"), settings.get("mcpServers", "afterchat", "command")) == (
        ["web_fetch"],
        "x",
    )
    assert ((ours / "oauth_creds.json").readlink().parent, (theirs / "settings.json").read_text()) == (theirs, before)


def test_a_presets_name_takes_a_model_or_flags_and_a_whole_command_is_left_alone():
    assert presets.preset_in("claude:opus --effort high") == ("claude", ["--model", "opus", "--effort", "high"])
    assert [presets.preset_in(one)[0] for one in ("codex exec -", "claude -p", "./claude", "it's", "")] == [None] * 5
    assert [roles.label(one) for one in ("codex -m o9 -c key=secret", "KEY=secret x")] == ["codex o9", "a command"]


@pytest.mark.parametrize(
    ("printed", "exit_code", "expected"),
    [
        ('Plain\0 \x1b[1mwords\n{"a": 1}', 0, ('Plain\ufffd words\n{"a": 1}', None, None)),
        (
            'Sent\n{"session_id": "a", "error": "no"}\n{"total_cost_usd": 3}',
            0,
            ('Sent\n{"session_id": "a", "error": "no"}', 3, None),
        ),
        ("I added a rate limit", 0, ("I added a rate limit", None, None)),
        (
            json.dumps({"type": "result", "result": "Usage limit reached", "is_error": True}),
            0,
            ("Usage limit reached", None, "rate_limit"),
        ),
        (json.dumps({"type": "result", "result": "Done", "total_cost_usd": -1}), 0, ("Done", None, None)),
        (json.dumps({"session_id": "a", "response": "Done"}, indent=2), 0, ("Done", None, None)),
        ('{"type": "step_finish", "sessionID": "a", "part": {"cost": 0.25}}\n' * 2, 1, ("", 0.5, "crash")),
    ],
)
def test_a_reply_is_read_in_each_form(printed, exit_code, expected):
    reply = replies.read(shown(printed.encode()), "", exit_code, [])
    assert (reply.text, reply.cost_usd, reply.failure) == expected
