import os
import pty
import select
import subprocess

import pytest

from afterchat.store import sealing
from afterchat.store.models import Credential
from tests.support.embeddings import eventually
from tests.support.processes import COMMAND, afterchat, afterchat_json
from tests.support.workspaces import SECRET, hosting, processes_with, sleeper

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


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
        afterchat(
            "workspace", "create", "--project", "SHOP", "--executor", "native", "--credential", "key", "--as-owner"
        )
        assert "--as-owner" in afterchat("workspace", "write", "WS-1:a.txt", stdin="a b\n", exits=1).stderr
        afterchat("workspace", "write", "WS-1:a.txt", "--as-owner", stdin="a b\n")
        done = afterchat("--as-owner", "workspace", "exec", "WS-1", "cat - a.txt ~/.key; seq 9000; exit 3", exits=3)
        assert done.stdout == "a b\n***" + "".join(f"{n}\n" for n in range(1, 9001))
        remote = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token, "KEY": "a-secret"}
        words = ("--secret-env", "KEY", "--stdin", "--", "sh", "-c", 'echo "$KEY"; cat')
        assert afterchat("--as-owner", "workspace", "exec", "WS-1", *words, stdin="in", env=remote).stdout == "***\nin"
        assert afterchat("--as-owner", "file", "add", "WS-1:a.txt", "--project", "SHOP").stdout.startswith(
            "SHOP-F1 created"
        )

        held = afterchat("--as-owner", "workspace", "exec", "WS-1", "--detach", "echo deploy").stdout.strip()
        assert "$ echo deploy" in afterchat("workspace", "approvals").stdout
        afterchat("workspace", "approve", held, "--as-owner")
        assert afterchat_json("workspace", "follow", held)["output"] == "deploy\n"

        lasting = sleeper()
        with subprocess.Popen(
            [*COMMAND, "--as-owner", "workspace", "exec", "WS-1", f"echo on; exec {lasting}"], stdout=subprocess.PIPE
        ) as running:
            running.stdout.readline()
            running.terminate()
        assert running.returncode == 130
        eventually(lambda: not processes_with(lasting))
        assert "[destroyed]" in afterchat("workspace", "destroy", "WS-1").stdout


def test_a_secret_that_is_pasted_at_the_prompt_is_taken_whole_and_never_shown(owner):
    pasted, (ours, theirs) = f"-----BEGIN KEY-----\n{SECRET}\n-----END KEY-----".encode(), pty.openpty()
    command = [*COMMAND, "credential", "add", "key", "--file", "~/.ssh/key"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as adding:
        shown = b""
        for prompt, answer in ((b"not shown): ", pasted), (b"[y/N]", b"y\n"), (b"CRED-1", b"")):
            while prompt not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 1000)
            os.write(ours, answer)
    os.close(ours), os.close(theirs)
    assert adding.returncode == 0 and SECRET.encode() not in shown
    assert sealing.unseal(Credential.objects.get().sealed) == pasted
