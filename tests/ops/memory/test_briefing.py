import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterchat.ops import gateway
from afterchat.store.ledger import writing
from tests.support.processes import repository
from tests.support.work import InCheckout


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
        "assigned": [],
        "assigned_to_person": [],
        "rules": [rule, constraint],
        "in_progress": [started],
        "ready": [ready],
        "decisions": [decision],
        "questions": [question],
        "latest": [waiting, ready],
        "pinned": [],
        "handover": [],
        "mine": [started],
        "desk": [decision, constraint, rule],
        "answers": [],
        "unmerged": [],
        "changes": [],
    }
    text = codex.text("briefing", project="SHOP")
    assert "> Always." in text
    assert "> codex: Stopped at the parser." in text


def test_without_a_project_it_names_each_and_says_to_choose(codex):
    text = codex.text("briefing")
    assert "pass one when you write" in text
    assert re.findall(r"(?m)^[A-Z]{4,}", text) == ["SHOP", "FARM", "GLOBAL"]


def headed(text):
    return {part.partition("\n")[0].split(" since")[0]: part for part in text.split("\n## ")[1:]}


def fill_the_page(owner, project, word):
    """To within a few bytes."""
    ref = owner.note(f"Правило {project}", project=project, kind="rule", tier="pinned")
    room = (1000 if project == "GLOBAL" else 3000) - 60
    owner.update_note(ref=ref, body=(word * room).encode()[:room].decode(errors="ignore").strip())
    return owner.read(ref).body


@pytest.mark.parametrize("word", ["word ", "слово ", "🙂"])
def test_at_its_fullest_it_keeps_to_its_budget_and_counts_what_it_leaves_out(owner, codex, word):
    owner.update_project(key="SHOP", name=word * 80, description=word * 200)
    pages = [fill_the_page(owner, project, word) for project in ("SHOP", "GLOBAL")]
    for number in range(20):
        title = f"{number} {word * 500}"[:500]
        for kind in ("rule", "question"):
            owner.note(title, body=word * 300, kind=kind)
        owner.task(title)
        codex.start_work(task=owner.task(f"S{title}"[:500]))
    codex.log_work(task="SHOP-2", kind="handover", text=word * 300, next_action=word * 300)
    text = codex.text("briefing", project="SHOP")
    assert len(text.encode()) < 8000 and all(page in text for page in pages)
    found = headed(text)
    assert "Next action" in found["Last handover"]
    assert len(re.findall(r"(?m)^SHOP-", found["Desk"])) == 15
    for heading, total in (("Your unfinished work", 19), ("Open questions", 20), ("Ready to start", 20), ("Desk", 34)):
        assert (
            len(re.findall(r"(?m)^SHOP-", found[heading])) + int(re.search(r"… (\d+) more", found[heading])[1]) == total
        )


def test_with_a_full_page_in_russian_the_handover_the_questions_and_all_desk_titles_fit(owner, codex, tmp_path):
    shop = repository(tmp_path / "shop")
    InCheckout(owner, shop).bind_project(key="SHOP")
    builder, pages = InCheckout(codex, shop), [fill_the_page(owner, key, "слово ") for key in ("SHOP", "GLOBAL")]
    builder.started("Перенести корзины из Redis в PostgreSQL")
    builder.log_work(kind="handover", text="Таблица создана, перенос готов наполовину", next_action="Проверить откат")
    questions = [f"Сколько дней хранить корзину гостя {n}?" for n in range(3)]
    titles = [f"Решение {n}: заказы храним в PostgreSQL, не в Redis" for n in range(15)]
    for title in questions + titles:
        owner.note(title, body="Подробности. " * 50, kind="question" if title in questions else "decision")
    text = builder.text("briefing")
    wanted = [
        *pages,
        *questions,
        *titles,
        "готов наполовину",
        "Проверить откат",
        "this checkout is at that exact commit",
        "may write to SHOP",
        "Today is 20",
    ]
    assert [words for words in wanted if words not in text] == []
    assert len(text.encode()) < 8000


def test_it_tells_what_others_changed_since_the_last_one_and_only_once(owner, codex):
    def news(**arguments):
        [section] = [one for one in codex.briefing(project="SHOP", **arguments).sections if one.name == "changes"]
        return [(item.ref, item.change) for item in section.items]

    task, _ = owner.task(), owner.task("Over before it came", status="done")
    assert news() == [(task, "created by owner")]
    codex.note("Its own")
    owner.update_task(ref=task, status="done")
    owner.note("Elsewhere", project="FARM")
    note = owner.note(project="GLOBAL")
    assert news(peek=True) == news() == [(note, "created by owner"), (task, "closed by owner")]
    assert news() == []


def test_the_news_says_what_happened_in_plain_words(owner, codex):
    def news_after(operation, **arguments):
        codex.briefing(project="SHOP")
        getattr(owner, operation)(**arguments)
        [section] = [one for one in codex.briefing(project="SHOP").sections if one.name == "changes"]
        return section.items[0].change

    note, old, task, blocker = owner.note("New"), owner.note("Old"), owner.task("One"), owner.task("Two")
    assert news_after("update_note", ref=note, paths="src") == "code paths set by owner"
    assert news_after("update_note", ref=note, link=task) == "link added by owner"
    assert news_after("update_note", ref=note, unlink=task) == "link removed by owner"
    owner.settle(how="replace", notes=[note, old])
    assert news_after("settle", how="reopen", notes=[note, old]) == "link to a note that it replaces removed by owner"
    assert news_after("update_task", ref=task, blocked_by=blocker) == "blocker added by owner"
    assert news_after("update_task", ref=task, needs_review=True) == "review required by owner"
    assert news_after("update_task", ref=task, needs_review=False) == "need for a review lifted by owner"


def test_a_briefing_does_not_wait_for_a_writer(owner, codex):
    with writing(owner.caller), ThreadPoolExecutor(1) as other:
        assert other.submit(codex.text, "briefing").result(timeout=20).startswith("# Briefing")
        other.submit(gateway.let_go)
    assert owner.audit().never_briefed == []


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
