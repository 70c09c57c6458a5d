import json
import os
import signal
import socket
import subprocess
from functools import partial

import pytest

from tests.support.processes import COMMAND
from tests.support.work import InCheckout

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


def test_the_start_hook_keeps_to_its_budget_with_300_long_notes_and_has_the_pinned_rule(desk, codex):
    codex.note("Never deploy on Fridays", kind="rule", tier="pinned")
    for start in (0, 150):
        notes = [
            {"id": n, "line": n, "type": "note", "title": f"Note {n}", "text": "слово " * 200}
            for n in range(start, start + 150)
        ]
        codex.import_batch(project="SHOP", source="x", records=notes)
    asked = json.dumps({"cwd": str(desk.shop), "source": "compact"})
    answer = json.loads(desk.run("hook", "session-start", "--agent", "codex", cwd=desk.home, stdin=asked).stdout)
    text = answer["hookSpecificOutput"]["additionalContext"]
    assert text.startswith("# Briefing on SHOP") and len(text.encode()) <= 8000
    assert "Never deploy on Fridays" in text and "… 285 more" in text


def test_hooks_let_the_client_go_on_whatever_is_down_or_wrong(desk, tmp_path):
    (tmp_path / "file").write_text("")
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        servers = [
            {"AFTERCHAT_URL": f"http://127.0.0.1:{one.getsockname()[1]}", "AFTERCHAT_TOKEN": "x"}
            for one in (closed, silent)
        ]
        for env in (
            *servers,
            {"AFTERCHAT_HOME": str(tmp_path / "file")},
            {"AFTERCHAT_SETTINGS": str(tmp_path / "gone")},
        ):
            assert "Afterchat gave no briefing" in desk.run("hook", "session-start", env=env, stdin="[not json").stdout
            assert desk.run("hook", "stop", env=env).stdout == "{}\n"
    assert desk.run("hook", "newer-event", "--newer-option", "x").stdout == "{}\n"
    with subprocess.Popen(
        [*COMMAND, "hook", "session-start"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ
    ) as unfed:
        assert b"# Briefing" in unfed.stdout.read() and unfed.wait() == 0


def test_the_stop_hook_asks_once_for_each_claim_in_its_clients_form(desk, codex):
    def stop(client="claude", **said):
        return json.loads(
            desk.run("hook", "stop", "--client", client, "--agent", "codex", stdin=json.dumps(said)).stdout
        )

    builder = InCheckout(codex, desk.shop)
    ref = builder.started()
    assert stop(stop_hook_active=True) == {}
    asked = stop()
    assert (asked["decision"], ref in asked["reason"], stop()) == ("block", True, {})
    builder.start_work(task=ref, takeover=True)
    assert stop("gemini")["decision"] == "deny"
    builder.start_work(task=ref, takeover=True)
    builder.log_work(kind="handover", text="Half", next_action="The rest")
    assert stop() == {}


def test_init_offers_a_rule_against_drift_and_pins_it_once(desk, owner, tmp_path):
    assert "--drift-rule" in desk.run("init", "NEW", "--rebind", "--as-owner").stderr
    assert "--as-owner" in desk.run("init", "--drift-rule", exits=1).stderr
    assert owner.listed(tier="pinned") == []
    for _ in range(2):
        desk.run("init", "--drift-rule", "--as-owner")
    [ref] = owner.listed(tier="pinned")
    assert (ref, "boring way" in owner.read(ref).body) == ("NEW-N1", True)


def test_wrong_usage_does_not_block_the_client(desk):
    assert desk.run("hook", "stop", "--agent").stdout == "{}\n"


@pytest.mark.skipif(os.name != "posix", reason="It needs a named pipe, and a signal.")
def test_an_interrupted_hook_prints_no_traceback(tmp_path):
    settings = tmp_path / "settings"
    os.mkfifo(settings, 0o600)
    command = [*COMMAND, "hook", "stop", "--settings", settings]
    # Tests that a shell runs in the background ignore the signal, and so would their children.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    hook = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=heeding)
    # Opening the pipe waits until the hook reads it.
    with hook, settings.open("w"):
        hook.send_signal(signal.SIGINT)
        assert hook.communicate(timeout=60)[1] == b"\nAborted!\n"


def test_the_stop_hook_leaves_a_stopped_agent_alone_and_has_the_forms_of_vscode_and_vibe(desk, codex):
    def stop(client, **said):
        said = json.dumps({"session_id": client} | said)
        return json.loads(desk.run("hook", "stop", "--client", client, "--agent", "codex", stdin=said).stdout)

    InCheckout(codex, desk.shop).started()
    assert stop("cursor", status="aborted") == stop("vibe", parent_session_id="parent") == {}
    assert "You still hold" in stop("cursor", status="completed")["followup_message"]
    assert stop("vscode")["hookSpecificOutput"]["decision"] == "block"
    assert stop("vibe")["decision"] == "deny"


def test_a_mistyped_event_is_told_the_events(desk):
    done = desk.run("hook", "promt")
    assert done.stdout == "{}\n"
    assert "'promt'. Use one of: session-start, prompt, tool" in done.stderr
