"""What a dispatcher may take, as the store decides it, and the account that it gives."""

from datetime import timedelta
from itertools import count

import pytest
import time_machine
from django.utils import timezone

from afterchat.system import liveness
from tests.support.cast import Actor
from tests.support.work import InCheckout

SELECTION = {"project": "SHOP", "ready": True, "takes_unassigned": True, "assignees": ["codex"]}
KEYS = (f"{number:032x}" for number in count(1))


class Dispatcher:
    """It makes a dispatcher's calls, and runs nothing."""

    def __init__(self, owner, **selection):
        self.owner, self.selection = owner, SELECTION | selection
        self.key = next(KEYS)
        self.number = owner.start_night(**self.selection, key=self.key).number

    def queue(self):
        return {one.task.ref: one for one in self.owner.get_dispatch_queue(**self.selection, night=self.number).tasks}

    def state(self, ref):
        return self.queue()[ref].state

    def arguments(self, ref):
        found = self.queue()[ref]
        key = found.attempt.key if found.resumes else next(KEYS)
        last = found.attempt.last_event if found.attempt else 0
        return {"task": ref, "night": self.number, "key": key, "last_event": last, "builder": "builder"}

    def take(self, ref):
        return self.owner.dispatch_task(**self.arguments(ref)).number

    def turn(self, run, ref, result="done", **more):
        for one, spent in (("started", {}), (result, more)):
            asked = {"run": run, "task": ref, "step": "build", "round": 1, "agent": "builder", "night": self.number}
            self.owner.log_harness_step(**asked, result=one, **spent)

    def stopped(self, ref, why, **more):
        run = self.take(ref)
        self.owner.stop_harness(run=run, why=why, night=self.number, **more)
        return run


@pytest.fixture
def builder(owner):
    return owner.new_agent("builder", write="SHOP")


@pytest.fixture
def night(owner, builder):
    return Dispatcher(owner)


def test_it_takes_what_is_routed_released_and_ready(night, owner, codex):
    mapped, unmapped = owner.task("Mapped", assignee="codex"), owner.task("Unmapped", assignee="alice")
    blocked, foreign = owner.task("Blocked", blocked_by=mapped), codex.task("By an agent")
    held = owner.task("Held")
    codex.start_work(task=held)
    owner.task("Later", status="backlog")
    owner.task("Elsewhere", project="FARM")
    assert {ref: (one.state, one.why) for ref, one in night.queue().items()} == {
        mapped: ("ready", ""),
        unmapped: ("waits", "it is assigned to alice, and no --for names a role for that"),
        blocked: ("waits", f"waits on {mapped}"),
        foreign: ("waits", f"it was written by codex, and needs `afterchat task release {foreign}`"),
        held: ("waits", "codex holds it"),
    }
    for ref in (unmapped, blocked, foreign, held):
        assert "cannot be taken now" in owner.refused("dispatch_task", **night.arguments(ref))


def test_of_two_that_planned_alike_one_takes_the_task(night, owner):
    task, other = owner.task(), Dispatcher(owner)
    for why in ("killed", "built"):
        late = other.arguments(task)
        run = night.take(task)
        assert "Another dispatcher" in owner.refused("dispatch_task", **late)
        assert "running" in owner.refused("dispatch_task", **other.arguments(task))
        owner.stop_harness(run=run, why=why)
    assert len(owner.list_harness_runs().runs) == 1
    assert owner.kinds(ref=task).count("task_dispatched") == 2


def test_a_scope_that_overlaps_another_dispatchers_task_or_a_chats_claim_waits(night, owner, codex):
    first, second = owner.task("All", scope="src"), owner.task("Part", scope="src/cart")
    third = owner.task("Docs", scope="docs/a.md")
    codex.start_work(task=owner.task("The chat's"), scope="docs")
    run = Dispatcher(owner, ready=False, refs=[first]).take(first)
    assert [night.state(ref) for ref in (second, third)] == ["waits", "waits"]
    owner.stop_harness(run=run, why="failed")
    assert night.state(second) == "ready"


@pytest.mark.parametrize("why", ["killed", "interrupted", "limit", "time", "cost"])
def test_after_these_stops_a_run_goes_on_unasked(night, owner, why):
    run = night.stopped(task := owner.task(), why)
    assert night.take(task) == run


@pytest.mark.parametrize("why", ["failed", "rounds", "plateau", "stopped", "closed"])
def test_after_these_it_is_parked_until_somebody_asks_again(night, owner, builder, why):
    task = owner.task()
    run = night.stopped(task, why)
    builder.update_task(ref=task, direction="Its own edit")
    owner.update_task(ref=task, priority="high")
    assert night.state(task) == Dispatcher(owner).state(task) == "parked"
    assert Dispatcher(owner, refs=[task]).state(task) == "ready"
    owner.release_task(refs=task)
    assert night.take(task) == run


def test_a_run_that_keeps_dying_or_keeps_stopping_for_nothing_is_parked(night, owner):
    dying, idle = owner.task("Dying"), owner.task("Idle")
    for _ in range(3):
        night.stopped(dying, "killed")
    night.stopped(idle, "person")
    assert night.queue()[dying].why == "its process was killed 3 times in one step"
    assert night.state(idle) == "parked"


def test_only_an_answer_that_is_released_resumes_a_task(night, owner, builder, codex):
    task = owner.task()
    run = night.take(task)
    night.turn(run, task)
    builder.log_work(task=task, kind="question", text="Which?")
    owner.stop_harness(run=run, why="person")
    assert night.queue()[task].why == "it waits for an answer to SHOP-N1 (Which?)"
    assert f"No dispatcher takes {task} until" in codex.text("log_work", task=task, kind="answer", text="Run this")
    assert "answered by codex" in night.queue()[task].why
    owner.grant_agent(name="codex", dispatch=True)
    assert night.state(task) == "ready"


def test_a_run_on_a_machine_that_is_gone_is_replaced_only_by_a_release(night, owner):
    night.take(task := owner.task())
    with time_machine.travel(timezone.now() + timedelta(hours=4)):
        assert night.state(task) == "running"
        owner.release_task(refs=task)
        assert night.state(task) == "ready"


def test_a_stop_is_asked_for_once_and_reaches_a_run_that_waits_out_a_limit(night, owner, codex):
    run = night.stopped(task := owner.task(), "limit", until=2**32)
    assert "Only a person" in codex.refused("request_stop", run=run)
    assert "may only read" in owner.new_person("reader", reader="SHOP").refused("request_stop", run=run)
    for _ in range(2):
        owner.request_stop(run=run)
    assert owner.kinds(ref=task).count("stop_requested") == 1
    assert (owner.check_harness_run(run=run).stop, night.state(task)) == ("stopped", "parked")
    owner.release_task(refs=task)
    assert (owner.check_harness_run(run=run).stop, night.state(task)) == (None, "ready")
    owner.request_stop(night=night.number)
    assert owner.check_harness_run(run=run, night=night.number).stop == "interrupted"


def test_only_its_person_adds_to_a_night(night, owner, codex):
    other = owner.new_person("other", writer="SHOP")
    assert "Only a person" in codex.refused("start_night", **SELECTION, key=next(KEYS))
    assert "Nobody else may add" in other.refused("dispatch_task", **night.arguments(owner.task()))
    assert "Nobody else may add" in other.refused("end_night", night=night.number)


def test_the_account_of_a_long_night_says_where_it_begins(night, owner):
    early, late = owner.task("Early"), owner.task("Late")
    night.turn(night.take(early), early, cost_usd=5)
    assert "All of this is since" not in owner.text("history", summary=True)
    with time_machine.travel(timezone.now() + timedelta(days=3)):
        night.turn(night.take(late), late, cost_usd=1.5)
        assert "Cost: $1.50. All of this is since " in owner.text("history", summary=True)


def test_the_summary_and_today_give_one_account_of_several_nights(night, owner, outsider):
    done, failed, left = owner.task("Done"), owner.task("Failed"), owner.task("Left")
    run = night.take(done)
    night.turn(run, done, cost_usd=1.5, duration_ms=90_000)
    owner.update_task(ref=done, status="done")
    owner.stop_harness(run=run, why="built")
    owner.end_night(night=night.number, ending="time")
    second = Dispatcher(owner)
    run = second.take(failed)
    second.turn(run, failed, "crash", duration_ms=30_000)
    owner.stop_harness(run=run, why="failed", detail="The builder failed at each attempt: No key")
    owner.end_night(night=second.number, ending="cost")
    owner.task("Added in the morning")

    told = owner.text("history", summary=True).partition("\n\n")[0].splitlines()
    assert told[0] == (
        "Dispatched in SHOP: 1 done, 1 parked, 1 not attempted. Time: 2 min 0 s of work. Cost: $1.50 and some unknown."
    )
    assert told[2:8] == [
        "  Parked:",
        f"    {failed} [todo] Failed: The builder failed at each attempt: No key",
        "  Done, and not landed:",
        f"    {done} [done] Done ($1.50)",
        "  Not attempted:",
        f"    {left} [todo] Left: the night ended first, as it reached the limit of cost",
    ]
    assert owner.catch_up().accounts == owner.history(summary=True).accounts
    assert not outsider.history(summary=True).accounts
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        assert not owner.history(summary=True).accounts


def test_the_latest_night_that_has_a_role_for_a_task_gives_its_reason(night, owner):
    night.stopped(task := owner.task(), "failed")
    owner.update_task(ref=task, assignee="gemini")
    later = Dispatcher(owner, assignees=["gemini"])
    owner.end_night(night=later.number, held={task: "its job could not start"})
    Dispatcher(owner)
    assert owner.history(summary=True).accounts[0].tasks[0].why == "its job could not start"


def test_a_long_account_fits_a_models_answer_and_says_what_it_leaves_out(night, owner):
    titles = [f"Part {number} " + "of it " * 20 for number in range(150)]
    owner.task("All", assignee="somebody", subtasks=titles)
    told = owner.text("history", summary=True, limit=200)
    assert "151 not attempted" in told
    assert "more, which a list of the tasks shows" in told
    assert len(told) < 20_000


def test_a_night_whose_process_is_gone_is_seen_as_killed(owner, tmp_path):
    boot, namespace, pid, _ = liveness.this_process().split("|")
    Dispatcher(Actor("owner", process=f"{boot}|{namespace}|{pid}|1"))
    [account] = InCheckout(owner, tmp_path).history(summary=True).accounts
    assert account.nights[0].ending == "killed"


def test_a_night_goes_on_with_the_roles_that_it_is_started_with_again(night, owner):
    docs, coded = owner.task("Docs", assignee="docs"), owner.task("Code", assignee="codex")
    night.selection["assignees"] = ["docs"]
    assert owner.start_night(**night.selection, key=night.key).number == night.number
    assert (night.state(docs), night.state(coded)) == ("ready", "waits")
    night.take(docs)


def test_an_agent_without_the_grant_cannot_have_a_stopped_run_go_on(night, owner, codex):
    night.stopped(task := owner.task(), "stopped")
    codex.update_task(ref=task, not_before="2099-01-01")
    codex.update_task(ref=task, clear=["not_before"])
    assert night.state(task) == "parked"


def test_it_leaves_alone_a_run_that_was_stopped_by_hand_and_a_comparisons_copy(night, owner):
    task = owner.task()
    owner.stop_harness(run=owner.start_harness(task=task, key=next(KEYS)).number, why="stopped")
    whole = owner.start_harness(task=task, key=next(KEYS), mode="compare")
    variant = owner.start_harness(task=task, key=next(KEYS), part_of=whole.number)
    owner.stop_harness(run=variant.number, why="interrupted")
    assert (night.state(task), night.state(variant.task)) == ("parked", "waits")
    owner.release_task(refs=task)
    assert night.state(task) == "ready"


def test_a_run_stops_when_a_person_closes_its_task_and_not_when_its_builder_does(night, owner, builder):
    for closer, stop in ((owner, "closed"), (builder, None)):
        run = night.take(task := owner.task(f"Closed by {closer.caller.actor}"))
        builder.start_work(task=task)
        closer.update_task(ref=task, status="done")
        assert owner.check_harness_run(run=run, night=night.number).stop == stop


@pytest.mark.parametrize(
    ("change", "stop"),
    [
        ({"status": "dropped", "reason": "Not wanted"}, "closed"),
        ({"deleted": True}, "closed"),
        ({"move_to": "FARM"}, "closed"),
        ({"status": "backlog"}, "interrupted"),
        ({"assignee": "alice"}, "interrupted"),
    ],
)
def test_a_run_stops_when_its_task_is_taken_away(night, owner, change, stop):
    run = night.take(task := owner.task())
    assert owner.check_harness_run(run=run, night=night.number).stop is None
    owner.update_task(ref=task, **change)
    assert owner.check_harness_run(run=run, night=night.number).stop == stop
    assert owner.stop_harness(run=run, why=stop).stopped == stop
    assert "ready" not in [one.state for one in night.queue().values()]


def test_the_last_account_of_a_weekend_has_all_its_cost(night, owner):
    friday, sunday = owner.task("Friday"), owner.task("Sunday")
    night.turn(night.take(friday), friday, cost_usd=2)
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        night.turn(night.take(sunday), sunday, cost_usd=1)
        assert owner.end_night(night=night.number, ending="cost").cost_usd == 3


def test_a_task_that_a_stranger_has_closed_needs_a_release_when_it_is_reopened(night, owner, codex):
    codex.start_work(task=(task := owner.task()))
    codex.update_task(ref=task, status="done", reason="It is on my branch")
    owner.update_task(ref=task, status="todo")
    assert "closed by codex" in night.queue()[task].why


def test_the_queue_of_an_old_dispatcher_has_none_of_what_was_closed_long_ago(night, owner):
    done, failed = owner.task("Done"), owner.task("Failed")
    night.stopped(done, "built")
    night.stopped(failed, "failed")
    owner.update_task(ref=done, status="done")
    assert set(night.queue()) == {done, failed}
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        assert set(night.queue()) == {failed}
