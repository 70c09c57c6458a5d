import signal
import subprocess

import pytest

from tests.support.embeddings import eventually
from tests.support.processes import COMMAND, afterchat, afterchat_json
from tests.support.workspaces import SECRET, hosting, processes_with, sleeper

pytestmark = pytest.mark.sqlite


def test_a_person_uses_a_workspace_from_the_command_line(owner, codex):
    assert "--as-owner" in afterchat("workspace", "settings", "--native", exits=1).stderr
    assert (
        "native: on (no sandbox"
        in afterchat("workspace", "settings", "--native", "--ask", "deploy", "--as-owner").stdout
    )
    afterchat("credential", "add", "key", "--file", "~/.key", "--mode", "400", "--as-owner", stdin=SECRET)
    assert "for codex" in afterchat("credential", "set", "key", "--allow", "codex", "--as-owner").stdout
    with hosting() as server:
        assert "[online]" in afterchat("runner", "list").stdout
        afterchat("workspace", "create", "--project", "SHOP", "--executor", "native", "--credential", "key")
        afterchat("workspace", "write", "WS-1:a.txt", stdin="a b\n")
        done = afterchat("workspace", "exec", "WS-1", "cat - a.txt ~/.key; seq 9000; exit 3", exits=3)
        assert done.stdout == "a b\n***" + "".join(f"{n}\n" for n in range(1, 9001))
        remote = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token, "KEY": "a-secret"}
        words = ("--secret-env", "KEY", "--stdin", "--", "sh", "-c", 'echo "$KEY"; cat')
        assert afterchat("workspace", "exec", "WS-1", *words, stdin="in", env=remote).stdout == "***\nin"
        assert afterchat("file", "add", "WS-1:a.txt", "--project", "SHOP").stdout.startswith("SHOP-F1 created")

        held = afterchat("workspace", "exec", "WS-1", "--detach", "echo deploy").stdout.strip()
        assert "$ echo deploy" in afterchat("workspace", "approvals").stdout
        afterchat("workspace", "approve", held, "--as-owner")
        assert afterchat_json("workspace", "follow", held)["output"] == "deploy\n"

        lasting = sleeper()
        with subprocess.Popen(
            [*COMMAND, "workspace", "exec", "WS-1", f"echo on; exec {lasting}"], stdout=subprocess.PIPE
        ) as running:
            running.stdout.readline()
            running.send_signal(signal.SIGINT)
        assert running.returncode == 130
        eventually(lambda: not processes_with(lasting))
        assert "[destroyed]" in afterchat("workspace", "destroy", "WS-1").stdout
