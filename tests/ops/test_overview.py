from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connections
from django.utils import timezone

from afterchat.store.models import LastSeen
from tests.support.files import sample


def told(news):
    return [story.task.ref for story in news.stories], [one.ref for one in news.changes]


def an_hour_passes():
    LastSeen.objects.update(time=timezone.now() - timedelta(hours=1))


def test_news_stays_news_for_a_sitting_and_unended_work_for_good(owner, codex):
    done, going, note = codex.task("Done"), codex.task("Going"), codex.note()
    codex.start_work(task=done), codex.finish_work(outcome="completed"), codex.start_work(task=going)
    assert told(owner.catch_up()) == told(owner.catch_up()) == ([going, done], [note])
    later = codex.note("While the page was only refreshed")
    owner.catch_up(peek=True)
    an_hour_passes()
    assert told(owner.catch_up(project="SHOP")) == told(news := owner.catch_up()) == ([going], [later])

    last = codex.note("After the page was drawn")
    assert told(owner.catch_up(seen_through=news.through)) == told(owner.catch_up(project="SHOP")) == ([going], [last])
    assert told(owner.catch_up(since="1h", limit=2))[0] == [going, done]
    assert owner.catch_up(since="1h", limit=2).has_more_changes
    assert last in owner.text("catch_up")


def test_what_waits_is_what_the_caller_could_settle(owner, codex):
    task = codex.task(acceptance=["A", "B"], needs_review=True)
    codex.start_work(task=task), codex.finish_work(outcome="completed", summary="Built")
    verdicts = [{"criterion": n, "result": result, "evidence": "x"} for n, result in ((1, "pass"), (2, "unobserved"))]
    owner.new_agent("judge", write="SHOP").review_work(task=task, verdicts=verdicts)
    question = codex.note("Why?", kind="question", link=(other := codex.task("Another")))
    waiting = owner.list_waiting()
    assert [(one.ref, one.task) for one in waiting.questions] == [(question, other)]
    assert [(one.ref, one.passed, one.may_judge) for one in waiting.reviews] == [(task, [1], True)]
    assert not codex.list_waiting().reviews[0].may_judge
    assert [owner.list_waiting(**asked).total for asked in ({"limit": 0}, {"ref": other}, {"project": "FARM"})] == [
        2,
        1,
        0,
    ]
    assert owner.new_person("ada", reader="SHOP").list_waiting().total == 0
    assert "has changed" in owner.refused("review_work", task=task, verdicts=verdicts, if_revision=1)
    assert question in owner.text("list_waiting")


def test_a_wait_ends_with_a_change_that_the_caller_may_read(owner, outsider):
    mark = outsider.wait_for_change().mark
    owner.task()
    assert outsider.wait_for_change(after=mark, wait_s=0.01).mark == mark
    with ThreadPoolExecutor(1) as thread:
        waited = thread.submit(outsider.wait_for_change, after=mark, wait_s=40)
        thread.submit(connections.close_all)
        owner.task(project="FARM")
        assert waited.result().mark != mark


def test_a_preview_is_the_agents_own_briefing_and_uses_up_no_news(owner, codex, outsider):
    codex.briefing(project="SHOP"), owner.note("News")
    preview = owner.text("preview_briefing", agent="codex", project="SHOP")
    assert "News" in preview and preview == codex.text("briefing", project="SHOP")
    assert "News" not in owner.text("preview_briefing", agent="outsider")
    assert "Only a person" in codex.refused("preview_briefing", agent="outsider")


def test_any_page_of_a_pdf_can_be_seen(codex):
    ref = codex.file(sample("report.pdf"), "report.pdf")
    assert codex.get_picture(ref=ref, page=2).picture.base64 != codex.get_picture(ref=ref).picture.base64
    assert "no page 99" in codex.refused("get_picture", ref=ref, page=99)
