"""Links that are cut, replies that are lost, and processes that are killed."""

import random
import signal
import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from afterchat.errors import Offline
from afterchat.store.models import Job, Runner
from tests.support.embeddings import eventually
from tests.support.flaky_link import FlakyLink
from tests.support.processes import serving
from tests.support.runners import free_port
from tests.support.workspaces import Shell

COMMANDS, LINES = 220, 6
OPEN = ("queued", "running")


@pytest.fixture
def setup(owner, laptop):
    with ExitStack() as stack:
        link = stack.enter_context(FlakyLink(port := free_port()))

        def start_server():
            parts.server = stack.enter_context(serving("--no-runner", "--port", str(port)))

        def start_runner(*arguments):
            parts.runner = stack.enter_context(laptop.running(*arguments))

        parts = SimpleNamespace(link=link, start_server=start_server, start_runner=start_runner)
        start_server()
        start_runner("--url", link.url, "--token", owner.enroll_runner(name="laptop").token)
        parts.shell = Shell(owner, runner="laptop")
        yield parts


def test_none_runs_twice_no_output_is_lost_or_repeated_and_every_other_is_lost(owner, setup, laptop):
    chance, link, refs = random.Random(9), setup.link, {}
    faults = ["cut"] * 10 + ["reply lost"] * 24 + ["server killed", "server stopped", "runner killed", "runner killed"]
    plan = dict(zip(chance.sample(range(5, COMMANDS - 20), len(faults)), faults, strict=True))
    doomed = set()

    def open_ones():
        return Job.objects.filter(state__in=OPEN, kind="run")

    def issue(n):
        command = f"echo {n} >>~/ran; for i in $(seq {LINES}); do echo {n}-$i; sleep 0.0{chance.randint(1, 9)}; done"
        try:
            refs[n] = setup.shell.run(command, wait_s=0).ref
        except Offline:  # On a slow machine, a restart may outlast the runner's being taken for online.
            return False
        return True

    for n in range(COMMANDS):
        eventually(lambda: link.is_cut or open_ones().count() < 8)
        eventually(lambda n=n: issue(n))
        link.is_cut &= open_ones().count() < 12 and chance.random() < 0.8
        time.sleep(chance.random() / 20)
        if (fault := plan.get(n)) == "cut":
            link.cut()
        elif fault == "reply lost":
            link.replies_to_lose += 2
        elif fault == "runner killed":
            link.is_cut = False
            setup.runner.kill(), setup.runner.wait()
            doomed |= {job.ref for job in open_ones()}
            setup.start_runner()
        elif fault:
            setup.server.kill() if fault == "server killed" else setup.server.terminate()
            setup.server.wait()
            setup.start_server()
    link.is_cut = False
    eventually(lambda: not open_ones().exists())

    runs, lost = Counter(map(int, (laptop.home / "ran").read_text().split())), set()
    assert set(runs.values()) == {1}
    for n, ref in refs.items():
        result, whole = owner.exec_control(ref=ref), "".join(f"{n}-{i + 1}\n" for i in range(LINES))
        if result.state == "lost":
            lost.add(ref)
            assert whole.startswith(result.output)
        else:
            assert (result.state, result.exit_code, result.output, runs[n]) == ("exited", 0, whole, 1)
    assert lost and lost <= doomed
    # Both kinds of reply were lost: one that handed out a job, and one that acknowledged a report.
    assert all(any(word in reply for reply in link.lost) for word in (b'"command"', b"is_wanted"))


def test_while_the_machine_is_away_its_work_goes_on_and_new_work_fails_at_once(owner, setup, laptop):
    shell = setup.shell
    running = shell.start("echo before; until [ -e ~/go ]; do sleep 0.02; done; seq 200000; touch ~/done")
    setup.link.cut()
    late = shell.run("touch ~/late", wait_s=0).ref
    (laptop.home / "go").touch()
    eventually((laptop.home / "done").exists)
    long_ago = timezone.now() - timedelta(hours=3)
    Runner.objects.update(seen_at=long_ago), Job.objects.update(queued_at=long_ago)
    assert "offline: it was last seen 3 h ago" in owner.refused("exec", workspace="WS-1", command="true")
    waiting = owner.exec_control(ref=running)
    assert waiting.state == "running" and "the command keeps running" in waiting.notices[0]

    assert "on the user's own machine (runner laptop)" in owner.text("start_work", task=owner.task())
    handed = owner.finish_work(outcome="partial", summary="Half", next_action="Wake it", workspace="WS-1")
    assert "without the workspace's git facts" in handed.notices[0]

    setup.link.is_cut = False
    eventually(lambda: owner.exec_control(ref=running).state == "exited")
    assert owner.create_file(project="SHOP", source=running).size == len("before\n") + sum(
        len(f"{n + 1}\n") for n in range(200000)
    )
    assert "never started" in eventually(lambda: owner.exec_control(ref=late).detail)
    assert not (laptop.home / "late").exists()


@pytest.mark.sqlite
def test_an_order_that_has_lain_through_a_sleep_is_not_carried_out(owner, setup, laptop):
    setup.shell("true")
    setup.runner.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Offline, match="Check whether it was done"):
            setup.shell.write("late.txt", "words")
    finally:
        setup.runner.send_signal(signal.SIGCONT)
    eventually(lambda: owner.read("RN-1").online)
    assert setup.shell("ls") == ""
