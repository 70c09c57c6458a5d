import os
import signal
import subprocess

import pytest

from afterchat import catalog
from afterchat.ops import gateway
from tests.support.embeddings import eventually
from tests.support.processes import COMMAND, FORKED_COMMAND, git
from tests.support.workspaces import processes_with, sleeper

pytestmark = pytest.mark.sqlite


class Killed(BaseException):
    """Nothing in the harness catches it, so it leaves what a kill would."""


@pytest.mark.parametrize("when", ["before", "after"])
def test_killed_at_every_write_it_goes_on_and_repeats_nothing(shop, owner, monkeypatch, when):
    plan = owner.task("The whole")
    shop.script(
        plan=[
            "afterchat note add Spec --body All --link $TASK; afterchat task add Part --parent $TASK --acceptance Works"
        ],
        build=["echo 41 >answer", "echo 42 >answer", "touch why"],
        review=[shop.verdict(False), shop.verdict(True)],
    )
    real, killed_at = gateway.call, set()

    def call(caller, name, arguments, **more):
        if name == "enlist_client" or catalog.find(name).effect == "read":
            return real(caller, name, arguments, **more)
        point = (
            name,
            repr([arguments.get(one) for one in ("task", "ref", "step", "result", "round")]),
            caller.actor,
            len(shop.turns()),
        )
        has_started = killed_at or owner.list_harness_runs().runs
        if point in killed_at or not has_started:
            return real(caller, name, arguments, **more)
        killed_at.add(point)
        if when == "after":
            real(caller, name, arguments, **more)
        raise Killed

    monkeypatch.setattr(gateway, "call", call)
    command = ("run", plan, *shop.roles, "--planner", shop.role)
    while not (command == ("resume",) and owner.list_harness_runs().runs[0].stopped):
        try:
            shop.harness(*command)
        except Killed:
            command = ("resume",)
    run = shop.run()
    assert len(killed_at) > 30 and run.stopped == "accepted"
    assert [one["step"] for one in shop.turns()] == [
        "plan",
        "propose",
        "amend",
        "build",
        "build",
        "review",
        "build",
        "review",
    ]
    assert [(one.is_finished, one.result) for one in run.rounds] == [
        (False, None),
        (True, "fail"),
        (True, "pass"),
        (True, None),
    ]
    kinds = owner.kinds(ref="SHOP-2", limit=1000)
    assert [kinds.count(kind) for kind in ("finish_refused", "handover", "task_finished", "review")] == [1, 1, 2, 2]
    assert git(shop.top, "rev-list", "--count", f"main..{run.branch}") == "3"
    assert len(owner.listed(type="note", tags="contract")) == 1


def test_a_real_kill_in_each_kind_of_turn_leaves_no_process_once_it_is_resumed(shop, owner, tmp_path):
    task, lasting = owner.task(), sleeper()
    owner.update_project(
        key="SHOP",
        verify=f"if mkdir '{tmp_path}/verifying'; then while [ ! -d '{tmp_path}/go' ]; do sleep 0.1; done; fi",
    )
    shop.script(
        propose=[lasting, "echo A contract"],
        build=[f"echo half >answer; {lasting}", "echo whole >>answer"],
        review=[f"{shop.verdict(True)}; {lasting}"],
    )
    command = ["run", task, *shop.roles]
    for has_come, end in (
        (lambda: shop.turns("propose") and processes_with(lasting), signal.SIGTERM),
        (lambda: shop.turns("build") and processes_with(lasting), signal.SIGKILL),
        ((tmp_path / "verifying").exists, signal.SIGKILL),
        (lambda: (tmp_path / "go").mkdir(exist_ok=True) or owner.read(task).status == "done", signal.SIGKILL),
    ):
        with subprocess.Popen([*COMMAND, "harness", *command], stderr=subprocess.DEVNULL) as harness:
            eventually(has_come)
            assert "another process" in shop.harness("resume", exits=1)
            shop.harness("run", task, *shop.roles, exits=1)
            os.kill(harness.pid, end)
        assert shop.run().stopped == ("interrupted" if end == signal.SIGTERM else None)
        command = ["resume"]
    shop.harness("resume")
    assert [one["step"] for one in shop.turns()] == ["propose", "propose", "amend", "build", "build", "review"]
    assert len(owner.list_harness_runs().runs) == 1
    assert git(shop.top, "show", f"{shop.run().branch}:answer") == "half\nwhole"
    assert owner.kinds(ref=task, limit=1000).count("task_finished") == 1 and not processes_with(lasting)


def test_an_interrupt_ends_the_verify_command_and_later_edits_survive_the_resume(shop, owner, tmp_path):
    lasting = sleeper()
    owner.update_project(key="SHOP", verify=f"if mkdir '{tmp_path}/first'; then touch litter; {lasting}; fi")
    shop.script()
    command = [*FORKED_COMMAND, "harness", "run", owner.task(), "--builder", shop.role, "--review", "none"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as harness:
        eventually(lambda: list(tmp_path.glob("**/worktrees/*/litter")))
        [litter] = tmp_path.glob("**/worktrees/*/litter")
        harness.terminate()
    assert not processes_with(lasting) and not litter.exists()

    mine = [litter.with_name(name) for name in ("answer", "notes")]
    for file in mine:
        file.write_text("mine")
    shop.harness("resume")
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert shop.run().rounds[0].proof == "verified"
