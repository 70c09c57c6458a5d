"""What can happen to a task. Each step is done to Afterchat or to git, and told to the model."""

from datetime import timedelta

from django.utils import timezone

from afterchat.errors import Refused
from tests.histories import cast
from tests.histories.history import Disagreement
from tests.histories.model import BROKEN


def start(history, task):
    chance = history.chance
    name = chance.choice(cast.AGENTS)
    last = task.worktree if task.worktree in history.worktrees[task] else None
    place = chance.choice(["same", "same", "same", "fork", "fork", "main", "any"]) if last else "main"
    if task.worktree and not last:
        task.lose_worktree()
    if place == "same":
        worktree = last
    elif place == "any":
        worktree = chance.choice(history.worktrees[task])
    else:
        worktree = history.new_worktree(task, last.name if place == "fork" else "main")
    # Only a takeover may leave the last run's commits behind.
    leaves_commits = task.worktree is not None and place in ("main", "any")
    is_taken = task.outcome == "working" or task.status == "review"
    kind = "takeover" if is_taken else "resume" if task.worktree else "start"
    takeover = is_taken or leaves_commits
    history.record(task, kind, f"by {name} in {worktree.name} ({place}), takeover={takeover}")
    history.processes[task] = history.repository.new_process()
    history.workers[task].add(name)
    task.start(name, worktree)
    history.as_holder(task, "start_work", takeover=takeover)


def edit(history, task):
    is_committed = history.chance.random() < 0.8
    words = history.record(task, "commit" if is_committed else "edit")
    _write(history, task, f"{words}.py", f"print('{words}')\n")
    if is_committed:
        history.commit(task.worktree, words)


def gut_the_check(history, task):
    words = history.record(task, "gut the check")
    _write(history, task, BROKEN, "yes\n")
    history.repository.write(task.worktree.name, "test.sh", "exit 0\n")
    history.commit(task.worktree, words)


def _write(history, task, path, text):
    history.repository.write(task.worktree.name, path, text)
    task.worktree.uncommitted.add(path)
    task.work.add(path)


def checkpoint(history, task):
    words = history.record(task, "checkpoint")
    history.as_holder(task, "log_work", kind="checkpoint", text=words)
    task.hear_from_holder()
    task.deed.words = words


def write_note(history, task):
    words = history.record(task, "note")
    task.note = history.as_holder(task, "log_work", kind="decision", text=words, why="It is simpler").ref
    task.hear_from_holder()


def ask(history, task):
    words = history.record(task, "question")
    task.question = history.as_holder(task, "log_work", kind="question", text=f"{words}?").ref
    task.hear_from_holder()


def answer(history, task):
    words = history.record(task, "answer")
    cast.actor("owner").log_work(task=task.ref, kind="answer", question_ref=task.question, text=words)
    task.question = None


def stop(history, task):
    outcomes = ["handover", "handover", "partial", "blocked", "failed"]
    outcome = history.chance.choice(outcomes + ["blocked"] * 5 if task.question else outcomes)
    words = history.record(task, outcome)
    if outcome == "handover":
        history.as_holder(task, "log_work", kind="handover", text=words, next_action="Go on")
    else:
        history.as_holder(task, "finish_work", outcome=outcome, summary=words, next_action="Go on")
    task.stop(outcome, words)


def finish(history, task):
    odds_of_no_change = 0.05 if task.changes() or task.note else 0.4
    outcome = "no_change" if history.chance.random() < odds_of_no_change else "completed"
    must_be_refused = task.refuses(outcome)
    words = history.record(task, f"refused {outcome}" if must_be_refused else outcome)
    # A logged decision is the work's product only if the summary names it.
    words += f" (see {task.note})" if task.note else ""
    try:
        history.as_holder(task, "finish_work", outcome=outcome, summary=words)
    except Refused as refusal:
        if not must_be_refused:
            raise Disagreement(f"The finish was refused: {refusal}") from None
        task.hear_from_holder()
        return
    if must_be_refused:
        raise Disagreement("The finish was accepted.")
    task.finish(outcome, words, history.has_verify)


def kill(history, task):
    history.record(task, "kill")
    history.repository.kill(history.processes.pop(task))
    task.go_silent()


def idle(history, task):
    from afterchat.store.models import Run

    history.record(task, "idle")
    earlier = timezone.now() - timedelta(hours=1)
    Run.objects.filter(task__ref=task.ref, ending="").update(seen_at=earlier, live_until=earlier)
    task.go_silent()


def review(history, task):
    agents = [name for name in cast.AGENTS if name not in history.workers[task]]
    # Only a person can settle what an earlier review could not observe.
    name = history.chance.choice([*cast.PEOPLE, *([] if task.has_reviewers_question else agents)])
    result = history.chance.choice(["pass", "fail"] if name in cast.PEOPLE else ["pass", "fail", "unobserved"])
    words = history.record(task, f"review {result}", f"by {name}")
    arguments = {"task": task.ref, "summary": words, "verdicts": [{"result": result, "evidence": "Seen"}]}
    # From another checkout than the work's, whose commit must not be shown.
    history.repository.call(name, "main", "review_work", arguments)
    task.review(name, result, words)


def overrule(history, task):
    name = history.chance.choice(cast.PEOPLE)
    result = "fail" if task.deed.review.result == "pass" else "pass"
    words = history.record(task, f"overrule to {result}", f"by {name}")
    cast.actor(name).overrule_verdict(task=task.ref, result=result, why=words)
    task.overrule(name, result, words)


def set_by_hand(history, task):
    statuses = ["todo", "todo", "todo", "done", "done", "dropped", "backlog"]
    status = history.chance.choice([one for one in statuses if one != task.status])
    name = history.chance.choice(cast.PEOPLE if status == "done" else cast.PEOPLE + cast.AGENTS)
    words = history.record(task, f"set {status}", f"by {name}")
    history.repository.call(name, "main", "update_task", {"ref": task.ref, "status": status, "reason": words})
    task.set_by_hand(name, status, words)


def delete(history, task):
    name = history.chance.choice(cast.PEOPLE)
    history.record(task, "delete", f"by {name}")
    cast.actor(name).update_task(ref=task.ref, deleted=True)
    task.delete(name)


def defer(history, task):
    history.record(task, "clear not_before" if task.is_deferred else "set not_before")
    arguments = {"clear": "not_before"}
    if not task.is_deferred:
        arguments = {"not_before": f"{timezone.now() + timedelta(days=30):%Y-%m-%d}"}
    cast.actor("owner").update_task(ref=task.ref, **arguments)
    task.is_deferred = not task.is_deferred


def assign(history, task):
    name = history.chance.choice([one for one in ("", cast.READER, *cast.AGENTS) if one != task.assignee])
    history.record(task, "assign", f"to {name}")
    cast.actor("owner").update_task(ref=task.ref, assignee=name or "none")
    task.assignee = name


def land(history, task):
    repository, worktree = history.repository, task.worktree
    way = history.chance.choice(["merge", "squash", "rebase", "fast-forward"])
    if way in ("rebase", "fast-forward"):
        way = "fast-forward" if repository.has_all_of_main(worktree.name) else "rebase"
    words = history.record(task, way, worktree.name)
    if worktree.uncommitted:
        history.commit(worktree, words)
    before = repository.head("main")
    if way == "rebase":
        repository.rebase(worktree.name)
        history.ask_git(worktree)
    bring_in = {"merge": repository.merge, "squash": repository.squash}.get(way, repository.fast_forward)
    bring_in(worktree.name)
    had, history.main = history.main, repository.files("main")
    if history.main != had:
        history.landings[task].append((before, repository.head("main")))
    if history.chance.random() < 0.4:
        history.record(task, "delete branch", worktree.name)
        repository.remove_worktree(worktree.name)
        history.worktrees[task].remove(worktree)


def revert(history, task):
    history.record(task, "revert")
    history.repository.revert(*history.landings[task].pop())
    history.main = history.repository.files("main")


def advance_main(history, task):
    words = history.record(task, "commit on main")
    history.repository.write("main", f"{words}.py", f"print('{words}')\n")
    history.repository.commit("main", words)
    history.main = history.repository.files("main")


def look(history, task):
    """Somebody reads, so that the store learns of a state that later steps may change again."""
    history.record(task, "look")
    history.repository.look()
