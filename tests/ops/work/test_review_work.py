import pytest

from tests.support.work import commit


def verdicts(*results):
    return [{"criterion": n, "result": result, "evidence": f"Saw {n}"} for n, result in enumerate(results, 1) if result]


@pytest.fixture
def ref(owner, builder, shop):
    owner.update_project(key="SHOP", require_review=True)
    ref = builder.started(acceptance=["It saves", "It chimes"])
    builder.head = commit(shop, "a")
    assert builder.finish_work(outcome="completed", summary="Built").task.status == "review"
    return ref


def test_a_pass_closes_it_and_records_the_commit_and_the_revision_judged(builder, claude, ref):
    revision = claude.read(ref).revision
    assert claude.review_work(task=ref, verdicts=verdicts("pass", "passed"), summary="Good").task.status == "done"
    event = claude.history(ref=ref).events[-1]
    assert {"result": "pass", "commit": builder.head, "judged_revision": revision}.items() < event.facts.items()
    assert "2. pass: It chimes\n   Evidence: Saw 2" in claude.text("get", refs=ref)
    assert "only a task in review" in claude.refused("review_work", task=ref, verdicts=verdicts("pass", "pass"))


def test_the_commit_judged_is_the_last_that_was_put_up_and_the_criteria_then_stand(builder, claude, ref, shop):
    claude.review_work(task=ref, verdicts=verdicts("pass", "fail"))
    head = commit(shop, "b")
    builder.update_task(ref=ref, status="review")
    claude.review_work(task=ref, verdicts=verdicts("pass", "pass"))
    assert claude.history(ref=ref).events[-1].facts["commit"] == head
    assert "Reopen it first" in builder.refused("update_task", ref=ref, acceptance=["It saves", "It chimes", "More"])
    assert "(fail; 1 failed;" in claude.text("history", summary=True)


def test_nobody_who_worked_on_it_may_judge(builder, claude, ref):
    assert "cannot review it" in builder.refused("review_work", task=ref, verdicts=verdicts("pass", "pass"))
    claude.start_work(task=ref, takeover=True)
    claude.log_work(kind="handover", text="Tweaked", next_action="Finish")
    builder.start_work(task=ref)
    builder.finish_work(outcome="completed")
    assert "cannot review it" in claude.refused("review_work", task=ref, verdicts=verdicts("pass", "pass"))


def test_each_criterion_takes_one_verdict_with_evidence(claude, ref):
    for given, words in [
        (verdicts("pass"), "missing for 2 (It chimes)"),
        (verdicts("pass", "pass", "pass"), "3 is not one of its criteria"),
        (verdicts("pass", "pass") + verdicts("fail"), "judged twice"),
        ([{"criterion": 1, "result": "pass", "evidence": " "}], "evidence is required"),
        (verdicts("maybe", "pass"), "pass, fail, unobserved"),
        ("looks good", "write a list"),
    ]:
        assert words in claude.refused("review_work", task=ref, verdicts=given)


def test_any_fail_sends_it_back_with_the_findings_and_all_is_judged_again(builder, claude, ref):
    assert claude.review_work(task=ref, verdicts=verdicts("pass", "fail")).task.ready
    assert "2. fail: It chimes\n   Evidence: Saw 2" in builder.text("start_work", task=ref)
    builder.finish_work(outcome="completed")
    assert "missing for 1" in claude.refused("review_work", task=ref, verdicts=verdicts(None, "pass"))
    assert claude.review_work(task=ref, verdicts=verdicts("pass", "pass")).task.status == "done"


def test_unobserved_is_never_a_pass_and_only_a_person_settles_it(owner, builder, claude, ref):
    for _ in range(2):
        assert claude.review_work(task=ref, verdicts=verdicts("pass", "unobserved")).task.status == "review"
    [question] = owner.listed(kind="question")
    assert "It chimes" in owner.read(question).title
    assert "Only a person" in builder.refused("log_work", kind="answer", question_ref=question, text="Yes")
    builder.update_note(ref=owner.note("An old note"), supersedes=question)
    assert "only a person may remove" in builder.refused("update_task", ref=ref, status="doing", clear="acceptance")
    assert "waits for a person" in claude.refused("review_work", task=ref, verdicts=verdicts("pass", "pass"))
    assert owner.review_work(task=ref, verdicts=verdicts(None, "pass")).task.status == "done"
    assert owner.kinds(ref=ref)[-2:] == ["review", "question_resolved"]


def test_after_a_persons_answer_an_agent_may_judge_it(owner, claude, ref):
    claude.review_work(task=ref, verdicts=verdicts("pass", "unobserved"))
    assert "waiting" in owner.text("log_work", task=ref, kind="answer", text="It chimes")
    assert claude.review_work(task=ref, verdicts=verdicts(None, "pass")).task.status == "done"


def test_a_reviewers_question_does_not_hold_up_the_next_round(builder, claude, ref):
    claude.review_work(task=ref, verdicts=verdicts("fail", "unobserved"))
    builder.start_work(task=ref)
    assert builder.finish_work(outcome="completed").task.status == "review"
    assert "waits for a person" in claude.refused("review_work", task=ref, verdicts=verdicts("pass", "pass"))


def test_a_task_without_criteria_takes_one_verdict(codex, claude):
    ref = codex.task(status="review")
    assert "cannot review it" in codex.refused("review_work", task=ref, verdicts=verdicts("pass"))
    assert claude.review_work(task=ref, verdicts='{"result": "pass", "evidence": "Read it"}').task.status == "done"
