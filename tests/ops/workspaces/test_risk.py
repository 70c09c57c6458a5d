import shlex
import sys

import pytest

from afterchat.errors import Forbidden
from afterchat.ops.workspaces import risk
from tests.support.processes import http
from tests.support.workspaces import SECRET, rows_with


def refusal(actor, name, **arguments):
    with pytest.raises(Forbidden) as error:
        actor.call(name, arguments)
    return str(error.value)


def test_a_rule_holds_a_command_until_a_person_decides(owner, codex, builder, shell):
    owner.configure_workspaces(ask=r"push\b.*--force")
    held = shell.run('echo push  \\\n  --force "$KEY" >>pushed', secret_env={"KEY": SECRET}, wait_s=0)
    assert "`afterchat workspace approve WS-1.1`" in builder.text("exec_control", ref=held.ref, wait_s=0)
    assert shell("ls") == "" and not rows_with(SECRET)
    assert "Only a person" in builder.refused("decide_command", ref=held.ref, approve=True)
    assert ([one.ref for one in owner.list_held().commands], codex.list_held().commands) == (["WS-1.1"], [])

    owner.decide_command(ref=held.ref, approve=True)
    assert builder.exec_control(ref=held.ref).exit_code == 0 and shell("cat pushed") == "push --force ***"
    assert "is not waiting for your approval" in owner.refused("decide_command", ref=held.ref, approve=True)

    denied, withdrawn = (shell.run("bash", stdin="echo push --force >>pushed", wait_s=0).ref for _ in range(2))
    owner.decide_command(ref=denied, approve=False, reason="Open a pull request")
    assert "owner said no: Open a pull request" in builder.refused("exec_control", ref=denied)
    assert builder.exec_control(ref=withdrawn, cancel=True).state == "cancelled"
    assert shell("wc -l <pushed") == "1"
    kinds = [kind.removeprefix("command_") for kind in owner.kinds(limit=5)]
    assert kinds == ["held", "approved", "held", "held", "refused"]

    assert "--force" in owner.text("history") and "--force" in builder.text("history")
    assert "--force" not in codex.text("history") and not codex.search(query="--force", exact=True).events


def test_a_refusing_rule_wins_and_covers_input(owner, builder, shell):
    owner.configure_workspaces(ask="deploy", refuse="deploy prod")
    assert "matches the rule `deploy prod`" in refusal(builder, "exec", workspace="WS-1", command="touch deploy prod")
    running = shell.start("bash")
    assert "not sent" in refusal(builder, "exec_control", ref=running, stdin="touch deploy\n")
    assert shell("ls") == "" and owner.kinds(limit=2) == ["command_refused"] * 2
    assert owner.configure_workspaces(drop_rule="deploy").rules == {"deploy prod": "refuse"}
    assert "not a regular expression" in owner.refused("configure_workspaces", ask="(")
    assert "Only a person" in builder.refused("configure_workspaces", drop_rule="deploy prod")


def test_all_that_decides_is_judged_and_shown_but_only_the_command_is_kept(owner, builder, shell):
    owner.configure_workspaces(ask=["push.*--force", "=prod"], refuse="deploy .*prod")
    assert "matches" in refusal(
        builder, "exec", workspace="WS-1", command="echo deploy to prod", secret_env={"A": "prod"}
    )
    shell.run("push $TO", env={"TO": "prod"}, secret_env={"KEY": SECRET}, stdin="a typed password", wait_s=0)
    assert owner.text("list_held").endswith("with TO=prod\n  with KEY='***'\n  $ push $TO\n  input: a typed password")
    assert not rows_with("a typed password")
    owner.revoke_agent(name="builder", write="SHOP")
    assert "may not write to SHOP" in owner.refused("decide_command", ref="WS-1.2", approve=True)


def test_a_rule_that_takes_too_long_leaves_it_to_a_person(owner, shell, monkeypatch):
    monkeypatch.setattr(risk, "_RULES_S", 0)
    owner.configure_workspaces(refuse=r"(a|aa)+$")
    assert "could not be checked in time" in shell.run("a" * 90_000 + "!", wait_s=0).detail


def test_a_classifier_decides_and_one_that_fails_leaves_it_to_a_person(owner, builder, shell, tmp_path):
    code = "import json, sys; open(sys.argv[1], 'a').write(t := input()); print(json.loads(t)['command'][2:])"
    owner.configure_workspaces(classifier=shlex.join([sys.executable, "-c", code, str(tmp_path / "seen")]))
    assert shell.run(f": allow {SECRET}", secret_env={"A": SECRET}).exit_code == 0
    assert SECRET not in (tmp_path / "seen").read_text()
    assert "says so: too risky" in refusal(builder, "exec", workspace="WS-1", command=": refuse too risky")
    assert [shell.run(f": {word}", wait_s=0).state for word in ("ask", "perhaps")] == ["held", "held"]
    owner.configure_workspaces(classifier="no-such-program")
    assert "absolute path" in owner.refused("configure_workspaces", classifier="../judge.sh")
    assert "cannot be run" in shell.run("true", wait_s=0).detail
    owner.configure_workspaces(classifier="off")
    assert shell("echo free") == "free"


def test_a_request_that_is_sent_again_runs_once(builder, server):
    with http(server.url, builder.token) as client:

        def twice(name, **arguments):
            answers = [client.post(f"/api/{name}", json=arguments, headers={"Idempotency-Key": name}) for _ in range(2)]
            return [answer.raise_for_status().json()["ref"] for answer in answers]

        assert twice("create_workspace", project="SHOP", executor="native") == ["WS-1"] * 2
        assert twice("exec", workspace="WS-1", command="echo ran; cat", wait_s=0) == ["WS-1.1"] * 2
        twice("exec_control", ref="WS-1.1", stdin="once\n", wait_s=0)
        assert builder.exec_control(ref="WS-1.1", close_stdin=True).output == "ran\nonce\n"
        other = {"workspace": "WS-1", "command": "echo other"}
        assert client.post("/api/exec", json=other, headers={"Idempotency-Key": "exec"}).status_code == 409
        assert client.post("/runner/poll", json={"in_hand": []}).status_code == 401
