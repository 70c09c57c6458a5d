from django.http import HttpRequest, HttpResponse

from afterchat import render
from afterchat.web import answers
from afterchat.web.calls import call, get, number, posted
from afterchat.web.frame import Frame


@answers.reading
def runs(request: HttpRequest) -> HttpResponse:
    frame = Frame(request, "Harness", looks=True)
    limit = number(request, "show") or 10
    found = call(request, "list_harness_runs", project=frame.project, limit=limit)
    return frame.show("harness_runs.html", {"found": found, "more": limit * 5})


@answers.reading
def run(request: HttpRequest, number: int) -> HttpResponse:
    frame = Frame(request, "Harness", looks=True)
    found = call(request, "get_harness_run", run=number)
    task = get(request, found.rounds[-1].task if found.rounds else found.task)
    frame.project = task.project
    reviews = [entry.ref for entry in task.entries if entry.kind == "review"]
    may_overrule = task.project in frame.writable_keys and not task.deleted
    context = {"run": found, "task": task, "to_overrule": reviews[-1] if reviews and may_overrule else ""}
    context["may_stop"] = task.project in frame.writable_keys and found.stopped in (None, "limit")
    return frame.show("harness_run.html", context)


@answers.writing
def stop(request: HttpRequest) -> HttpResponse:
    return answers.done(request, render.text(call(request, "request_stop", **posted(request, "run", "night"))))


@answers.writing
def overrule(request: HttpRequest, ref: str) -> HttpResponse:
    result = call(request, "overrule_verdict", task=ref, **posted(request, "criterion", "result", "why", "keep"))
    return answers.saved(request, f"The verdict is overruled, and {ref} is in {result.task.status}.", result)
