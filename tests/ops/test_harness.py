from datetime import timedelta
from subprocess import PIPE

import pytest

from afterchat.local.calls import Calls
from afterchat.ops import gateway
from tests.support.cast import Actor
from tests.support.processes import python


@pytest.fixture
def judged(owner, codex):
    """A task in review, in a run whose reviewer is held to a rubric."""
    task = codex.task(acceptance=["A", "B"], needs_review=True)
    rubric = [{"name": "craft", "weight": 3, "pass_mark": 6}, {"name": "wit"}]
    run = owner.start_harness(task=task, key="a" * 32, reviewer="judge", rubric=rubric).number
    codex.start_work(task=task), codex.finish_work(outcome="completed")
    owner.log_harness_step(
        run=run, task=task, step="verify", result="done", round=1, event=owner.history().events[-1].number
    )
    return task, run, owner.new_agent("judge", write="SHOP")


def verdicts(*results):
    return [{"criterion": n, "result": result, "evidence": "Seen"} for n, result in enumerate(results, 1)]


def test_a_review_needs_its_scores_and_fails_under_a_pass_mark(owner, judged):
    task, run, judge = judged
    passing = {"task": task, "verdicts": verdicts("pass", "pass")}
    assert 'scores="craft=N, wit=N"' in judge.refused("review_work", **passing, scores="craft=9")
    for wrong in ("craft=11, wit=1", "craft=7.5, wit=1", "craft=N", {"craft": -1}):
        assert "from 0 to 10" in judge.refused("review_work", **passing, scores=wrong)
    assert judge.review_work(**passing, scores='{"Craft": 5, "wit": "9/10"}').task.status == "todo"
    step = {"run": run, "task": task, "step": "review", "result": "done", "round": 1}
    [one] = owner.log_harness_step(**step, event=owner.history().events[-1].number).rounds
    assert (one.result, one.passed, one.score) == ("fail", 2, 6)
    assert "Nobody else may add" in judge.refused("log_harness_step", **step)
    assert "not an outcome" in owner.refused("log_harness_step", **step, event=1)


def test_a_person_overrules_one_criterion_at_a_time(owner, judged):
    task, run, judge = judged
    judge.review_work(task=task, verdicts=verdicts("fail", "fail"), scores="craft=9 wit=9")
    assert "Only a person" in judge.refused("overrule_verdict", task=task, result="pass", why="x")
    assert "nothing to overrule" in owner.refused("overrule_verdict", task=task, result="fail", why="x")
    steps = [(1, "pass"), (2, "pass"), (1, "fail")]
    after = [
        owner.overrule_verdict(task=task, criterion=n, result=one, why=f"Tried {n}", keep=n == 2) for n, one in steps
    ]
    assert [one.task.status for one in after] == ["todo", "done", "todo"]
    [example] = owner.get_harness_run(run=run).examples
    assert example.startswith("The right verdict was pass: B\nWhy: Tried 2")


def test_a_purge_takes_the_findings_and_leaves_the_run_readable(owner, judged):
    task, run, _ = judged
    owner.purge(ref=task)
    assert (owner.get_harness_run(run=run).rounds[0].findings, owner.get_harness_run(run=run).rubric) == ("", [])


def test_a_run_that_was_killed_or_is_long_silent_is_not_under_way(owner, time_machine):
    task = owner.task()
    with python("from afterchat.system import liveness; print(liveness.this_process())", stdout=PIPE) as process:
        harness = Actor("owner", process=process.stdout.read().strip())
    killed = harness.start_harness(task=task, key="a" * 32).number
    elsewhere = owner.start_harness(task=task, key="b" * 32).number
    assert Calls(gateway, owner.caller).call("get_harness_run", {"run": killed}).stopped == "killed"
    assert not owner.get_harness_run(run=elsewhere).is_silent
    time_machine.move_to(owner.read(task).created_at + timedelta(hours=3))
    assert ": silent; last heard" in owner.text("get_harness_run", run=elsewhere)
