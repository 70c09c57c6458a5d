"""An answer that comes before the round in which it was asked for is over."""

import pytest

from afterchat.system import liveness
from tests.support.embeddings import eventually
from tests.support.night import WORK, until

pytestmark = pytest.mark.sqlite
ASK_AND_STAY = f"afterchat question 'Which colour?'; {until('leave')}"


def answer(owner):
    [question] = eventually(lambda: owner.list_waiting().questions)
    owner.log_work(task=question.task, kind="answer", question_ref=question.ref, text="Dark green")


def finished_builds(night, task):
    return [one.round for one in night.run_of(task).steps if (one.step, one.result) == ("build", "done")]


def test_an_answer_during_the_turn_reaches_the_next_round(night, owner):
    task = night.task(ASK_AND_STAY, WORK)
    with night.dispatching(task, "--once") as dispatcher:
        answer(owner)
        night.allow("leave")
        dispatcher.wait(60)
    assert "Dark green" in night.prompt(task)
    assert finished_builds(night, task) == [1, 2]
    assert night.outcomes() == {task: "done"}


def test_an_answer_after_a_kill_reaches_the_turn_that_is_taken_again(night, owner):
    task = night.task(ASK_AND_STAY, WORK)
    with night.dispatching(task, "--once") as dispatcher:
        eventually(lambda: owner.list_waiting().questions)
        dispatcher.kill()
        [file] = night.top.glob(".git/afterchat-harness/nights/*/*.process")
        liveness.end(file.read_text(), patience_s=0)
    answer(owner)
    night.dispatch(task, "--once")
    assert "Dark green" in night.prompt(task)
    assert finished_builds(night, task) == [1]
    assert night.outcomes() == {task: "done"}
