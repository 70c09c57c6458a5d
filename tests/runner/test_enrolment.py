import json
import os
import pty
import re
import stat
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from afterchat.schemas import runners
from afterchat.store.models import Runner
from tests.support.embeddings import eventually
from tests.support.processes import afterchat, http, serving
from tests.support.runners import Laptop
from tests.support.workspaces import SECRET, Shell, files_with, folders_in, processes_with, require, rows_with, sleeper

ON_IT = {"project": "SHOP", "runner": "laptop"}


@pytest.fixture
def server(owner):
    with serving("--no-runner") as server:
        yield server


def first_start(person, server, name="laptop"):
    return "--url", server.url, "--token", person.enroll_runner(name=name).token


def test_a_token_is_traded_once_for_an_identity_that_stays_private(owner, builder, server, laptop, tmp_path):
    assert "not enrolled" in laptop.refusal()
    printed = afterchat("runner", "enroll", "laptop", "--as-owner").stdout
    assert "full rights of the account" in printed
    arguments = re.search(r"runner start (.*)", printed)[1].split()
    assert "plain HTTP" in laptop.refusal("--url", "http://198.18.0.1:9", *arguments[2:])
    with laptop.running(*arguments):
        assert "used, expired or mistyped" in Laptop(tmp_path / "other").refusal(*arguments)
    identity = laptop.data / "runner/identity.json"
    assert stat.S_IMODE(identity.stat().st_mode) == 0o600 and not list(laptop.home.rglob("*.db"))
    assert not rows_with(json.loads(identity.read_text())["token"]) and not rows_with(arguments[-1])

    assert re.search(r"laptop\) is offline: it was last seen just now", owner.refused("create_workspace", **ON_IT))
    assert "`afterchat agent grant builder --runner laptop`" in builder.refused("create_workspace", **ON_IT)
    assert builder.listed(type="runner") == []
    afterchat("agent", "grant", "builder", "--runner", "laptop", "--as-owner")
    assert owner.rename_runner(name="laptop", new_name="desk").allowed == ["builder"]
    assert "pass runner, one of: desk" in builder.refused("create_workspace", project="SHOP")
    with laptop.running("--executor", "native"):
        assert re.search(
            r"RN-1 \[online\] desk \(Linux \w+, .*\): native \(no sandbox", builder.text("list_items", type="runner")
        )
        assert builder.create_workspace(project="SHOP", runner="desk").executor == "native"
        assert "does not offer it" in builder.refused(
            "create_workspace", project="SHOP", runner="RN-1", executor="sandbox"
        )
    kinds = [kind for kind in owner.kinds() if kind.startswith("runner")]
    assert kinds == ["runner_invited", "runner_enrolled", "runner_renamed"]


@pytest.mark.sqlite
def test_native_is_offered_only_once_it_is_chosen(owner, server, laptop):
    require("sandbox")
    laptop.offers = ()

    def offers_native(*arguments, typed=None, **options):
        ours, theirs = pty.openpty()
        os.write(ours, typed or b"")
        with (
            os.fdopen(ours),
            os.fdopen(theirs),
            laptop.running(*arguments, stdin=theirs if typed else subprocess.DEVNULL, **options),
        ):
            return "native" in owner.read("RN-1").executors

    assert not offers_native(*first_start(owner, server))
    assert not offers_native(typed=b"y\n", env={"AFTERCHAT_AGENT": "codex"})
    assert offers_native(typed=b"y\n")
    assert offers_native()
    assert not offers_native("--executor", "sandbox")
    assert not offers_native(typed=b"y\n")


@pytest.mark.sqlite
def test_a_machine_that_has_only_native_does_not_start_until_that_is_chosen(owner, server, laptop):
    laptop.offers, arguments = (), first_start(owner, server)
    without = {"PATH": str(laptop.home), "AFTERCHAT_CONTAINER_ENGINE": "no-engine"}
    assert "`--executor native` offers commands with no sandbox" in laptop.refusal(*arguments, env=without)
    with laptop.running(*arguments, "--executor", "native", env=without):
        assert owner.read("RN-1").executors == ["native"]


def test_a_token_lasts_ten_minutes_and_a_lost_reply_loses_nothing(owner, codex, server):
    assert "Only a person" in codex.refused("enroll_runner", name="laptop")
    assert "--exec" in owner.new_person("ada", writer="SHOP").refused("enroll_runner", name="laptop")
    with http(server.url, headers={runners.PROTOCOL_HEADER: runners.PROTOCOL}) as client:

        def status(token, digest):
            return client.post(runners.ENROL, json={"token": token, "digest": digest * 64}).status_code

        late = owner.enroll_runner(name="laptop").token
        Runner.objects.update(invited_at=timezone.now() - timedelta(minutes=10))
        assert status(late, "a") == 401
        token = owner.enroll_runner(name="laptop").token
        assert [status(token, "a"), status(token, "a"), status(token, "b"), status("", "a")] == [200, 200, 401, 401]
        newer = client.post(runners.ENROL, json={}, headers={runners.PROTOCOL_HEADER: "99"}).json()["error"]
        assert f"speaks runner protocol {runners.PROTOCOL}, but this runner speaks 99" in newer["message"]


def test_a_second_process_replaces_the_first_and_revoking_clears_the_machine(owner, server, laptop, store):
    owner.add_credential(name="key", file="~/.key", secret=SECRET)
    arguments = first_start(owner, server)
    with laptop.running(*arguments, stderr=subprocess.PIPE) as first:
        shell = Shell(owner, runner="laptop", credentials="key")
        running = shell.start(f"echo kept >file; {(lasting := sleeper())}")
        eventually(lambda: processes_with(lasting))
        with laptop.running(*arguments, stderr=subprocess.PIPE) as second:
            assert "replaces this one" in first.communicate()[1] and first.returncode == 0
            assert owner.exec_control(ref=running).state == "lost" and not processes_with(lasting)
            assert shell(f"cat file ~/.key; {lasting} &") == "kept\n***"

            assert owner.revoke_runner(name="laptop").revoked
            assert "is revoked" in second.communicate()[1] and second.returncode == 1
    assert not processes_with(lasting) and not folders_in(store) and not files_with(SECRET, store)
    assert owner.read("WS-1").state == "revoked" and owner.enroll_runner(name="laptop").ref == "RN-2"


def test_a_machine_is_its_persons_and_gets_only_its_own_jobs(owner, builder, server, laptop, tmp_path):
    ada, other = owner.new_person("ada", writer="SHOP", exec=True), Laptop(tmp_path / "other")
    with laptop.running(*first_start(owner, server)), other.running(*first_start(ada, server)) as adas:
        hers = ada.new_agent("hers", write="SHOP", exec=True, runners="laptop")
        assert (ada.listed(type="runner"), hers.listed(type="runner")) == (["RN-2"], ["RN-2"])
        assert "no runner 'RN-1'" in ada.refused("create_workspace", project="SHOP", runner="RN-1")
        assert "ada's machine" in owner.refused("create_workspace", project="SHOP", runner="RN-2")
        assert "Only ada" in owner.refused("grant_agent", name="builder", runners="RN-2")
        assert Shell(hers, runner="laptop")("echo ~") == str(other.home)
        ada.revoke_agent(name="hers", runners="laptop")
        assert "was revoked" in hers.refused("exec", workspace="WS-1", command="true")
        eventually(lambda: hers.read("WS-1").state == "revoked")
        adas.terminate(), adas.wait()

        running = Shell(owner, runner="laptop").start("cat")
        token = json.loads((other.data / "runner/identity.json").read_text())["token"]
        headers = {runners.PROTOCOL_HEADER: runners.PROTOCOL, runners.PROCESS_HEADER: Runner.objects.get(pk=2).process}
        with http(server.url, token, headers) as client:
            for job in range(1, 9):
                client.post("/runner/report", json={"job": job, "ending": {"exit_code": 0}}).raise_for_status()
                assert client.post(f"/runner/bytes/{job}").status_code == 404
            assert client.post("/api/briefing").status_code == 401
            owner.revoke_user(name="ada")
            assert client.post("/runner/goodbye", json={}).json()["error"]["why"] == "revoked"
        assert owner.exec_control(ref=running, wait_s=0).state == "running"


@pytest.mark.sqlite
def test_enrolling_a_name_again_revokes_the_machine_that_had_it(owner, server, laptop, store, tmp_path):
    with laptop.running(*first_start(owner, server), stderr=subprocess.PIPE) as old:
        Shell(owner, runner="laptop")
        with Laptop(tmp_path / "new").running(*first_start(owner, server)):
            assert "Another machine" in old.communicate()[1] and not folders_in(store)
            assert owner.read("WS-1").state == "revoked"
            assert Shell(owner, runner="laptop")("echo ~") == str(tmp_path / "new")
