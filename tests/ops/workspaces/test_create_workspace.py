import signal
from datetime import timedelta
from unittest.mock import patch

import pytest

from afterchat.ops.workspaces import runners
from tests.support.embeddings import eventually
from tests.support.files import zipped
from tests.support.workspaces import (
    SECRET,
    Shell,
    files_with,
    folders_in,
    hosting,
    pretended_runner,
    processes_with,
    require,
    sleeper,
)

NATIVE = {"project": "SHOP", "executor": "native"}


def test_it_takes_a_grant_and_a_runner(owner, codex, builder):
    assert "`afterchat agent grant codex --exec`" in codex.refused("create_workspace", **NATIVE)
    assert "may not write to FARM" in builder.refused("create_workspace", project="FARM")
    assert "start `afterchat serve`" in builder.refused("create_workspace", **NATIVE)
    assert "at most 7 days" in builder.refused("create_workspace", **NATIVE, ttl_minutes=10081)
    with hosting():
        shell = Shell(builder, executor="native")
    assert "RN-1 is not up" in builder.refused("exec", workspace=shell.ref, command="true")
    assert "when `afterchat serve` next starts" in builder.destroy_workspace(ref=shell.ref).notices[0]
    assert "[offline" in builder.text("list_items", type="runner")


def test_it_is_made_with_files_for_a_day_and_logged(owner, builder, server):
    owner.file("a,b\n", "data.csv"), owner.file(zipped({"logs/a.log": "logged"}), "logs.zip")
    files = ["SHOP-F1", {"source": "SHOP-F2:logs/a.log", "path": "in/"}, {"path": "b/c.py", "text": "pass"}]
    shell = Shell(builder, executor="native", files=[*files, {"path": "../out", "text": ""}])
    assert shell("cat data.csv in/a.log b/c.py") == "a,b\nloggedpass"
    assert "../out was not copied in: it is outside" in shell.made.notices[-1]
    assert shell.made.expires_at - shell.made.created_at == timedelta(hours=24)
    assert builder.text("get", refs="WS-1").startswith("WS-1 [ready] SHOP, by builder; native (no sandbox")
    builder.destroy_workspace(ref="WS-1", discard=True)
    assert builder.text("history", limit=2).count(" WS-1 (") == 2
    assert builder.kinds(limit=2) == ["workspace_created", "workspace_ended"]
    assert (builder.listed(type="workspace"), builder.listed(type="workspace", status="all")) == ([], ["WS-1"])


def test_only_its_creator_and_that_agents_person_may_use_it(owner, builder, server):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    hers, sibling = (ada.new_agent(name, write="SHOP", exec=True) for name in ("hers", "sibling"))
    hers.start_work(task=hers.task())
    Shell(hers, executor="native")("echo private >a")
    assert ada.exec(workspace="WS-1", command="cat a").output == "private\n"
    calls = {
        "exec": {"workspace": "WS-1", "command": "true"},
        "exec_control": {"ref": "WS-1.1"},
        "write_workspace_file": {"workspace": "WS-1", "path": "a", "text": ""},
        "read_file": {"ref": "WS-1:a"},
        "create_file": {"project": "SHOP", "source": "WS-1"},
        "get": {"refs": "WS-1 WS-1.1"},
        "destroy_workspace": {"ref": "WS-1"},
    }
    for other in (sibling, builder, owner):
        assert other.listed(type="workspace") == []
        for name, arguments in calls.items():
            assert other.refused(name, **arguments).startswith("You have no workspace WS-1."), name
    assert "no workspace WS-1" in owner.refused("finish_work", task="SHOP-1", outcome="completed", workspace="WS-1")


def test_a_quota_counts_each_actors_live_ones(owner, builder, server):
    owner.configure_workspaces(quota=1)
    builder.create_workspace(**NATIVE), owner.create_workspace(**NATIVE)
    assert "destroy one of yours: WS-1." in builder.refused("create_workspace", **NATIVE)
    builder.destroy_workspace(ref="WS-1")
    assert builder.create_workspace(**NATIVE).ref == "WS-3"


def test_expiry_and_a_revoked_right_leave_nothing(owner, builder, server, store):
    from afterchat.store.models import Job, Workspace

    owner.add_credential(name="key", file="key", secret=SECRET, allow="builder")
    lasting = sleeper()
    for actor in (owner, builder):
        Shell(actor, executor="native", credentials="key")(f"{lasting} &")
    Workspace.objects.filter(pk=1).update(expires_at=Workspace.objects.get(pk=1).created_at)
    owner.revoke_agent(name="builder", exec=True)
    eventually(lambda: not folders_in(store) and not Job.objects.exists())
    assert not processes_with(lasting) and not files_with(SECRET, store)
    assert list(Workspace.objects.order_by("pk").values_list("state", "sealed")) == [("expired", ""), ("revoked", "")]


def test_a_credential_is_bound_only_by_one_that_may(owner, builder, server):
    owner.add_credential(name="one", env="TOKEN", secret=SECRET)
    assert "credential set NAME --allow builder" in builder.refused("create_workspace", **NATIVE, credentials="one")
    owner.add_credential(name="two", env="TOKEN", secret=SECRET)
    assert "Two of those" in owner.refused("create_workspace", **NATIVE, credentials="one two")


@pytest.mark.sqlite
def test_a_missing_executor_is_named_and_never_replaced_by_a_weaker(owner, tmp_path):
    (tmp_path / "bin").mkdir()
    with hosting(env={"PATH": str(tmp_path / "bin"), "AFTERCHAT_CONTAINER_ENGINE": "no-engine"}):
        assert "workspace settings --native" in owner.refused("create_workspace", **NATIVE)
        owner.configure_workspaces(native=True)
        assert "install bubblewrap" in owner.refused("create_workspace", project="SHOP")
        assert "install podman or docker" in owner.refused("create_workspace", project="SHOP", executor="docker")
        assert owner.create_workspace(**NATIVE).state == "ready"
        owner.configure_workspaces(native=False)
        assert "is off until" in owner.refused("exec", workspace="WS-1", command="true")


@pytest.mark.sqlite
def test_a_failed_start_says_why_without_a_secret_and_leaves_nothing(owner, store, tmp_path):
    require("native")
    owner.add_credential(name="token", env="TOKEN", secret=SECRET)
    (engine := tmp_path / "engine").write_text(f"#!/bin/sh\necho 'no such image; {SECRET}' >&2; exit 125\n")
    engine.chmod(0o755)
    with (
        hosting(env={"AFTERCHAT_CONTAINER_ENGINE": str(engine)}),
        pytest.raises(Exception, match=r"no such image; [*]{3}"),
    ):
        try:
            owner.create_workspace(project="SHOP", executor="container", credentials="token")
        finally:
            eventually(lambda: not folders_in(store))
    assert owner.read("WS-1").state == "failed" and not files_with(SECRET, store)


@pytest.mark.sqlite
def test_of_two_servers_on_a_folder_one_runs_commands_and_the_other_takes_over(builder):
    from tests.support.processes import serving

    with hosting() as first, serving():
        (shell := Shell(builder, executor="native"))("echo kept >file")
        first.terminate()
        first.wait()
        eventually(lambda: builder.read("RN-1").online)
        assert shell("cat file") == "kept" and builder.listed(type="runner") == ["RN-1"]


def test_a_name_that_is_brought_back_inherits_no_workspace(owner, builder):
    with pretended_runner():
        builder.create_workspace(project="SHOP")
    owner.revoke_agent(name="builder")
    assert owner.new_agent("builder", write="SHOP", exec=True).read("WS-1").state == "revoked"


@pytest.mark.sqlite
def test_a_command_is_lost_when_its_server_is_dead_and_not_when_it_is_silent(builder, server):
    running = Shell(builder, executor="native").start("cat")
    server.send_signal(signal.SIGSTOP)
    try:
        with patch.object(runners, "_SILENCE", timedelta(0)):
            assert builder.exec_control(ref=running).state == "running"
    finally:
        server.kill(), server.wait()
    assert builder.exec_control(ref=running).state == "lost" and not builder.read("RN-1").online
