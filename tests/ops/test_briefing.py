import re

import pytest


def sections(actor, **arguments):
    return {section.name: [item.ref for item in section.items] for section in actor.briefing(**arguments).sections}


def test_it_shows_rules_work_in_progress_what_is_ready_and_recent_decisions(codex, owner):
    rule, constraint = codex.note("Rule", kind="rule", body="Always."), codex.note("Limit", kind="constraint")
    decision, question = codex.note("Choice", kind="decision"), codex.note("Why?", kind="question")
    started, ready = codex.task("Started", status="doing"), codex.task("Ready")
    waiting = codex.task("Waiting", blocked_by=ready)
    codex.update_task(ref=started, comment="Stopped at the parser.")
    owner.task("Elsewhere", project="FARM")
    assert sections(codex, project="SHOP") == {
        "rules": [rule, constraint],
        "in_progress": [started],
        "ready": [ready],
        "decisions": [decision],
        "questions": [question],
        "latest": [waiting, ready],
    }
    text = codex.text("briefing", project="SHOP")
    assert "> Always." in text
    assert "> Stopped at the parser." in text


def test_without_a_project_it_names_each_and_says_to_choose(codex):
    text = codex.text("briefing")
    assert "pass one when you write" in text
    assert re.findall(r"(?m)^[A-Z]{4,}", text) == ["SHOP", "FARM", "GLOBAL"]


@pytest.mark.parametrize("word", ["word ", "слово ", "🙂"])
def test_it_keeps_to_its_budget_and_counts_what_it_leaves_out(codex, word):
    for number in range(15):
        title = f"{number} {word * 500}"[:500]
        for kind in ("rule", "decision", "question"):
            codex.note(title, body=word * 300, kind=kind)
        for status in ("todo", "doing"):
            codex.task(title, status=status)
    text = codex.text("briefing", project="SHOP")
    assert len(text.encode()) < 8000
    for section in text.split("\n## ")[1:]:
        shown = len(re.findall(r"(?m)^SHOP-", section))
        assert shown >= 1
        assert shown + int(re.search(r"… (\d+) more", section)[1]) == 15


def test_the_next_step_of_started_work_leads_what_is_ready(codex):
    urgent, started = codex.task("Urgent", priority="urgent"), codex.task("Started", status="doing")
    step = codex.task("Step", parent=started)
    assert sections(codex)["ready"] == [step, urgent]
    assert codex.listed(parent=started) == [step]


def test_without_a_project_each_has_a_line_however_full_the_rest_is(owner, codex):
    keys = [f"P{n}" for n in range(40)]
    for key in keys:
        owner.create_project(key=key, name=f"Проект {key}")
        owner.note(f"Правило {key} " * 20, project=key, kind="rule")
        owner.task(f"Задача {key} " * 10, project=key)
    text = codex.text("briefing")
    listed = [line.split()[0] for line in text.split("\n\n")[1].splitlines()[1:]]
    assert (listed[0], set(listed)) == ("SHOP", {*keys, "SHOP", "FARM", "GLOBAL"})
    assert len(text.encode()) < 8000 and "Правило" in text
