import pytest

QUESTION = "May we drop Python 3.10?"


@pytest.fixture
def asked(codex):
    codex.start_work(task=codex.task("Upgrade"))
    question = codex.log_work(kind="question", text=QUESTION).ref
    codex.finish_work(outcome="blocked", summary="Asked", next_action="Go on")
    return question


def test_a_tasks_ref_stands_for_its_one_open_question(owner, asked):
    answer = owner.log_work(kind="answer", question_ref="SHOP-1", text="Yes").ref
    assert owner.read(asked).superseded_by == [answer]


@pytest.mark.parametrize("is_logged", [True, False])
def test_an_answer_is_shown_with_its_question_and_reaches_the_asker(owner, codex, claude, asked, is_logged):
    codex.briefing()
    if is_logged:
        answer = owner.log_work(kind="answer", question_ref=asked, text="Yes").ref
    else:
        answer = owner.note("Yes", supersedes=asked)
    for number in range(16):
        claude.note(f"Something else {number}", link="SHOP-1")
    told = f"answers {asked} '{QUESTION}', on SHOP-1"
    section = codex.text("briefing").partition("## Answers to your questions\n")[2].partition("\n\n")[0]
    assert (section.startswith(answer), told in section) == (True, True)
    assert "Answers to your" not in claude.text("briefing")
    for name, given in (("get", {"refs": answer}), ("search", {"query": "yes"}), ("list_items", {"type": "note"})):
        assert told in claude.text(name, **given)
    assert len(claude.history(event="answer").events) == 1
    assert f"{QUESTION}\n  Answer {answer}, by owner: Yes" in claude.text("get_runbook", task="SHOP-1")
    # Another of its chats may have had that briefing.
    assert told in codex.text("briefing")
    codex.start_work(task="SHOP-1")
    assert "Answers to your" not in codex.text("briefing")


def test_a_second_answer_is_told_of_the_first_and_a_correction_answers_the_same(owner, codex, claude, asked):
    first = owner.log_work(kind="answer", question_ref=asked, text="Yes").ref
    other = claude.note("No")
    for name, given in (
        ("log_work", {"kind": "answer", "question_ref": asked, "text": "No"}),
        ("log_work", {"kind": "answer", "task": "SHOP-1", "text": "No"}),
        ("create_note", {"project": "SHOP", "title": "Never", "supersedes": asked}),
        ("update_note", {"ref": other, "supersedes": asked}),
        ("update_note", {"ref": asked, "superseded_by": other}),
    ):
        assert f'answered already, by owner just now: {first} "Yes"' in claude.refused(name, **given)
    correction = owner.note("Not before June", supersedes=[first, other])
    assert codex.read(correction).answers.ref == asked
    assert [one.ref for one in next(one for one in codex.briefing().sections if one.name == "answers").items] == [
        correction
    ]


def test_a_question_on_no_task_is_answered_the_same_way(owner, codex, outsider):
    question = codex.note("Green?", kind="question")
    assert owner.text("log_work", kind="answer", question_ref=question, text="Yes").startswith(
        "SHOP-N2 logged: answer."
    )
    assert f"answers {question} 'Green?'" in codex.text("briefing")
    hidden = owner.note("Blue", project="FARM", supersedes=codex.note("Which secret colour?", kind="question"))
    assert outsider.read(hidden).answers is None
