from dataclasses import replace
from datetime import timedelta
from subprocess import PIPE

import pytest
import time_machine
from django.utils import timezone

from afterchat.background import looking
from afterchat.domain.caller import Caller
from afterchat.store.ledger import writing
from afterchat.store.models import Run
from afterchat.system import liveness
from tests.support.cast import Actor
from tests.support.inbox import kinds_told, told
from tests.support.processes import python
from tests.support.workspaces import pretended_runner

PASSED = [{"result": "pass", "evidence": "Seen"}]


@pytest.fixture(autouse=True)
def channel(owner):
    owner.add_channel(command="exit 0")


def hours_later(hours):
    return time_machine.travel(timezone.now() + timedelta(hours=hours))


def record(kind, ref, **facts):
    """Write an event as the harness or the dispatcher does, and give its number."""
    with writing(Caller("owner", "harness")) as write:
        write.event(kind, ref, **facts)
        return write.head.number


def run_on(task, **facts):
    run = record("harness_started", task, key="a" * 32, mode="run")
    record("harness_step", task, run=run, step="build", progress="started", round=1, **facts)
    return run


def started(agent, **arguments):
    agent.start_work(task=(task := agent.task(**arguments)))
    return task


def into_review(owner, agent, task):
    owner.update_project(key="SHOP", require_review=True)
    agent.finish_work(task=task, outcome="completed", summary="It is as the task asks, and this report says how.")
    assert owner.read(task).status == "review"


def test_a_question_is_told_once_with_its_link(codex, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_PUBLIC_URL", "https://memory.example.com")
    codex.log_work(task=started(codex), kind="question", text="Which currency?\nEuro or\x1b dollar")
    [item] = told()
    assert (item["headline"], item["text"]) == ("codex asks SHOP-N1, on SHOP-1", "Which currency? Euro or dollar")
    assert (item["url"], item["command"]) == (
        "https://memory.example.com/r/SHOP-N1?notified=question#slip-SHOP-N1",
        None,
    )
    assert told() == []


def test_the_command_is_given_until_a_server_has_run(codex, store):
    codex.note("Why?", kind="question")
    assert told()[0]["command"] == "afterchat answer SHOP-N1 TEXT"
    (store / "served").write_text("http://127.0.0.1:9000")
    codex.note("When?", kind="question")
    assert [(one["url"], one["command"]) for one in told()] == [
        ("http://127.0.0.1:9000/r/SHOP-N2?notified=question#slip-SHOP-N2", None)
    ]


def test_a_note_is_told_when_it_becomes_a_question_and_not_at_each_edit(codex):
    note = codex.note("Why?")
    codex.update_note(ref=note, kind="question")
    assert kinds_told() == [("question", note)]
    codex.update_note(ref=note, append="Really.")
    assert told() == []


def test_what_is_settled_or_came_before_the_channel_is_not_told(owner, codex):
    owner.note("Because.", supersedes=codex.note("Why?", kind="question"))
    codex.update_note(ref=codex.note("When?", kind="question"), deleted=True)
    assert told() == []
    codex.note("Where?", kind="question")
    assert told(owner.add_channel(command="exit  0").channel.number) == []


@pytest.mark.parametrize(("client", "is_told"), [("web", False), ("cli", False), ("harness", True)])
def test_own_deeds_are_not_told(owner, client, is_told):
    person = Actor("owner")
    person.caller = replace(person.caller, client=client)
    person.note("Why?", kind="question")
    assert bool(told()) == is_told


def test_a_person_hears_only_of_what_they_may_read_when_it_is_sent(owner, codex):
    ann = owner.new_person("ann", writer=["SHOP", "FARM"])
    hers = ann.add_channel(url="https://hooks.invalid/ann").channel.number
    codex.note("Why?", kind="question")
    owner.update_note(ref=owner.note("Moved?", kind="question", project="FARM"), move_to="SHOP")
    kept = owner.note("When?", kind="question", project="FARM")
    owner.revoke_user(name="ann", reader="SHOP")
    assert kinds_told(hers) == [("question", kept)]


def test_a_project_that_the_owner_has_not_accepted_does_not_wake_them(owner):
    ann = owner.new_person("ann", home="HERS")
    ann.create_project(key="HERS")
    ann.note("Awake?", kind="question")
    assert told() == []


def test_a_held_command_is_told_to_who_may_approve_it(owner, codex):
    hers = owner.new_person("ann", writer="SHOP").add_channel(url="https://hooks.invalid/ann").channel.number
    owner.grant_agent(name="codex", exec=True)
    owner.configure_workspaces(ask="deploy")
    with pretended_runner():
        workspace = codex.create_workspace(project="SHOP").ref
        for command in ("deploy one", "deploy two"):
            codex.exec(workspace=workspace, command=command, wait_s=0)
        owner.decide_command(ref="WS-1.1", approve=False)
    [item] = told(1)
    assert (item["kind"], item["text"]) == ("held", "deploy two")
    assert item["url"].endswith("/workspaces?notified=WS-1.2")
    assert told(hers) == []


def test_a_review_is_told_while_it_waits(owner, codex):
    judged, waiting = started(codex, title="One"), started(codex, title="Two")
    for task in (judged, waiting):
        into_review(owner, codex, task)
    owner.review_work(task=judged, verdicts=PASSED)
    assert kinds_told() == [("review", waiting)]
    codex.update_task(ref=waiting, title="Second")
    assert told() == []


def test_a_review_within_a_run_is_told_only_if_it_outlasts_the_run(owner, codex):
    task = started(codex)
    run = run_on(task)
    into_review(owner, codex, task)
    assert told() == []
    record("harness_stopped", task, run=run, stop="built")
    assert kinds_told() == [("review", task)]
    assert told() == []


def test_a_review_waits_while_the_dispatcher_waits_out_a_limit(owner, codex):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    task = started(codex)
    run = run_on(task, night=night)
    into_review(owner, codex, task)
    record("harness_stopped", task, run=run, stop="limit", night=night)
    assert told() == []
    record("dispatch_stopped", "SHOP", night=night, ending="interrupted")
    assert kinds_told() == [("review", task)]


def test_an_unobserved_criterion_gives_one_message(owner, codex):
    task = started(codex)
    run = run_on(task)
    into_review(owner, codex, task)
    judge = owner.new_agent("judge", write="SHOP")
    judge.review_work(task=task, verdicts=[{"result": "unobserved", "evidence": "No browser here"}])
    record("harness_stopped", task, run=run, stop="person")
    [item] = told()
    assert item["kind"] == "question"
    assert item["url"].endswith(f"/r/{task}?notified=review#slip-{task}")


def test_which_stops_are_told(codex):
    quiet = [(why, {}) for why in ("accepted", "built", "interrupted", "stopped", "limit")]
    quiet += [(why, {"night": 1}) for why in ("limit", "time", "cost", "killed")]
    loud = [("failed", {"night": 1}), *((why, {}) for why in ("killed", "plateau", "person"))]
    for why, facts in quiet + loud:
        task = codex.task(f"{why} {facts}")
        record("harness_stopped", task, run=run_on(task), stop=why, **facts)
        assert kinds_told() == ([("stop", task)] if (why, facts) in loud else []), why


def test_a_stop_gives_the_clients_error_unless_the_run_has_gone_on(codex):
    task = codex.task("Ship it")
    run = run_on(task)
    record("harness_stopped", task, run=run, stop="failed")
    record("harness_step", task, run=run, step="build", progress="started", round=1)
    assert told() == []
    record("harness_stopped", task, run=run, stop="failed", strings={"detail": "Invalid API key"})
    [item] = told()
    assert (item["text"], item["url"]) == ("Ship it: Invalid API key", f"http://127.0.0.1:8740/harness/{run}")


def test_a_lapse_is_told_once_and_the_next_one_again(codex):
    task = started(codex)
    assert told() == []
    with hours_later(3):
        assert kinds_told() == [("silence", task)]
        assert told() == []
        codex.log_work(task=task, kind="checkpoint", text="Still here")
        assert told() == []
    with hours_later(6):
        assert kinds_told() == [("silence", task)]


def test_a_claim_whose_process_is_gone_is_told(codex):
    task = started(codex)
    with python("from afterchat.system import liveness; print(liveness.this_process())", stdout=PIPE) as ended:
        process = ended.stdout.read().strip()
    assert liveness.has_ended(process)
    Run.objects.update(process=process)
    looking.look_at_processes()
    assert [one["headline"] for one in told()] == [f"codex has left {task} unfinished: its process is gone"]


def test_a_silent_run_speaks_for_its_claim(codex):
    task = started(codex)
    run = run_on(task)
    with hours_later(3):
        [item] = told()
        assert item["headline"].startswith(f"Run {run} on {task} has gone silent")
        assert told() == []


def test_a_silent_night_speaks_for_its_runs_once_a_limit_is_over(codex):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    run_on(started(codex), night=night)
    limited = codex.task("Limited")
    until = int(timezone.now().timestamp()) + 4 * 3600
    record("harness_stopped", limited, run=run_on(limited, night=night), stop="limit", night=night, until=until)
    with hours_later(5):
        assert told() == []
    with hours_later(7):
        assert kinds_told() == [("silence", "SHOP")]
        assert told() == []


def test_the_nights_end_is_told_once(owner):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    record("dispatch_idle", "SHOP", night=night, not_attempted=4)
    assert told() == []
    record("task_dispatched", owner.task(), night=night)
    tally = {"done": 3, "landed": 2, "parked": 1}
    record("dispatch_idle", "SHOP", night=night, duration_ms=4_000_000, cost_millionths=1_500_000, **tally)
    [item] = told()
    assert item["text"] == "3 done, 2 of them landed, 1 parked, 1 h 6 min, $1.50"
    assert item["url"].endswith("/?project=SHOP")
    with hours_later(9):
        assert told() == []
    record("dispatch_stopped", "SHOP", night=night, ending="time", duration_ms=9_000_000, **tally)
    assert told() == []


@pytest.mark.parametrize(("ending", "count"), [("finished", 1), ("killed", 1), ("interrupted", 0), ("stopped", 0)])
def test_which_endings_are_told(owner, ending, count):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    record("task_dispatched", owner.task(), night=night)
    record("dispatch_stopped", "SHOP", night=night, ending=ending)
    assert len(told()) == count


def test_a_dispatcher_that_has_found_no_work_is_not_silent(owner):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    with hours_later(3):
        assert told() == []
    record("dispatch_resumed", "SHOP", night=night)
    with hours_later(6):
        assert told() == []


def test_a_reviewers_long_turn_is_no_silence(codex):
    night = record("dispatch_started", "SHOP", key="b" * 32)
    task = codex.task("Ship it")
    record("harness_step", task, run=run_on(task, night=night), night=night, step="review", progress="started", round=1)
    with hours_later(3):
        assert told() == []
    with hours_later(5):
        assert kinds_told() == [("silence", "SHOP")]
