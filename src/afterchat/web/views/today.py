from django.http import HttpRequest, HttpResponse

from afterchat.domain.caller import OWNER
from afterchat.domain.vocabulary import FINISHED_STATUSES
from afterchat.errors import Invalid, NotFound
from afterchat.schemas.history import Story
from afterchat.schemas.overview import News
from afterchat.schemas.records import Item
from afterchat.web import answers, once_each
from afterchat.web.calls import asked, call, get, number, posted
from afterchat.web.frame import Frame
from afterchat.web.views import welcome

_GROUPS = {
    "silent": "Went silent",
    "done": "Finished",
    "open": "Left open",
    "dropped": "Dropped or deleted",
    "live": "At work now",
}


def _group(task: Item) -> str:
    if task.deleted or task.status == "dropped":
        return "dropped"
    if task.run and task.run.state != "ended":
        return task.run.state
    return "done" if task.status in FINISHED_STATUSES else "open"


@answers.reading
def today(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Today", looks=True)
    limit = number(request, "show") or 20
    since = asked(request, "since")
    news = call(request, "catch_up", project=frame.project, peek=frame.is_refresh, limit=limit, **since)
    waiting = call(request, "list_waiting", project=frame.project, limit=limit)
    # The owner cannot decline, so other people's projects would stay here for good. Settings lists those.
    offers = [] if request.user.get_username() == OWNER else call(request, "list_offers").offers
    has_records = any(one.open_tasks or one.notes or one.files for one in frame.projects)
    if not (has_records or news.stories or waiting.total or call(request, "list_items", status="all", limit=1).total):
        return welcome.show(request, frame, offers)
    groups = {name: [story for story in news.stories if _group(story.task) == name] for name in _GROUPS}
    shown = len(waiting.questions) + len(waiting.reviews) + len(waiting.commands) + len(waiting.stalled)
    context = {
        "news": news,
        "waiting": waiting,
        "damaged": sorted({*news.damaged, *waiting.damaged}),
        "more_waiting": waiting.total - shown,
        "headline": _headline(groups, news, once_each.tasks_on_slips(news, waiting), waiting.total + len(offers)),
        "offers": offers,
        **once_each.arranged(news, waiting, groups, _GROUPS),
        "more": limit * 5,
        "open_tasks": sum(one.open_tasks for one in frame.projects if frame.project in (None, one.ref)),
    }
    return frame.show("today.html", context)


def _headline(groups: dict[str, list[Story]], news: News, on_slips: set[str], waiting: int) -> str:
    """Count each task once, since people add the numbers up."""
    refs = {name: {story.task.ref for story in stories} - on_slips for name, stories in groups.items()}
    done, silent, live = (len(refs[name]) for name in ("done", "silent", "live"))
    parts = []
    if done:
        parts.append(f"{done} or more finished" if news.more_stories else f"{done} finished")
    elif live:
        parts.append(f"{live} at work")
    if parked := once_each.other_parked(news, on_slips | refs["done"] | refs["silent"]):
        parts.append(f"{parked:,} parked")
    if silent:
        parts.append(f"{silent} went silent")
    if waiting:
        parts.append("1 waits on you" if waiting == 1 else f"{waiting:,} wait on you")
    return f"{', '.join(parts)}." if parts else "Nothing waits on you."


@answers.writing
def seen(request: HttpRequest) -> HttpResponse:
    call(request, "catch_up", **posted(request, "project", "seen_through"))
    return answers.done(request, "You are caught up.")


@answers.writing
def answer(request: HttpRequest, ref: str) -> HttpResponse:
    given = posted(request, "text", "task")
    if not given.get("text", "").strip():
        raise Invalid("Write the answer first.")
    if given.get("task"):
        call(request, "log_work", kind="answer", question_ref=ref, **given)
    else:
        question = get(request, ref)
        if getattr(question, "kind", None) != "question":
            raise NotFound(f"{ref} is not a question.")
        call(request, "create_note", project=question.project, kind="finding", body=given["text"], supersedes=ref)
    return answers.done(request, f"{ref} is answered.")


@answers.writing
def review(request: HttpRequest, ref: str) -> HttpResponse:
    words = posted(request, "text").get("text", "").strip()
    accepts = "accept" in request.POST
    criteria, unmet = request.POST.getlist("criterion"), request.POST.getlist("unmet")
    if accepts and unmet:
        raise Invalid("You have marked something as not met. Send it back, or take the mark away.")
    if not (accepts or words):
        raise Invalid("Say what is wrong, so that the next run can fix it.")
    if not (accepts or unmet or len(criteria) == 1):
        raise Invalid("Mark what is not met.")
    # Sending it back says nothing of the criteria that are not marked.
    verdicts = [{"criterion": one, "result": "fail", "evidence": words} for one in unmet or criteria]
    if accepts:
        verdicts = [{"criterion": one, "result": "pass", "evidence": "Accepted by a person."} for one in criteria]
    call(request, "review_work", task=ref, verdicts=verdicts, summary=words, **posted(request, "if_revision"))
    return answers.done(request, f"{ref} is {'accepted' if accepts else 'sent back, with your findings'}.")
