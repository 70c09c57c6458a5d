from collections import Counter
from typing import Any

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import STARTED_STATUSES
from afterchat.errors import Conflict, Forbidden, Invalid, Refused
from afterchat.messages import PerFace, say
from afterchat.ops.core import consent, event_lines, event_queries, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims, describe, tasks
from afterchat.ops.work import log, product
from afterchat.schemas import scores
from afterchat.schemas.fields import one_line
from afterchat.schemas.work import Logged, ReviewWork
from afterchat.schemas.work import Verdict as Given
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Event, Record, Verdict

_AFTER = {"fail": "todo", "unobserved": "review", "pass": "done"}


def review_work(caller: Caller, args: ReviewWork) -> Logged:
    """Judge each acceptance criterion of a task that is in review."""
    with writing(caller) as write:
        may = rights(caller)
        task = lookup.task_to_write(may, args.task)
        _require_independent(caller, task)
        consent.require_to_review(may, task)
        if args.if_revision not in (None, task.revision):
            raise Conflict(f"{task.ref} has changed since you read it. Read it again, and judge it as it is now.")
        criteria = {one["number"]: one["text"] for one in task.acceptance} or {0: task.title}
        given = _by_criterion(may, task, criteria, args.verdicts)
        counts = Counter[str](verdict.result for verdict in given.values())
        low = scores.under_the_mark(args.scores, _rubric_for(caller, task, args.scores))
        result = "fail" if low else next(one for one in _AFTER if counts[one])
        if result == "pass" and (left := product.open_subtasks(may, task, but_in_review=True)):
            raise Refused(f"Nothing was saved: {task.ref} has open subtasks, {left}. Finish or drop them first.")
        rows = [f"{result}: {args.summary}" if args.summary else result]
        not_passed = [0] if low else []
        for number, verdict in given.items():
            label = f"{number}. " if number else ""
            rows.append(f"{label}{verdict.result}: {criteria[number]}\n   Evidence: {verdict.evidence}")
            if verdict.result != "pass":
                not_passed.append(number)
        facts: dict[str, Any] = {"passed": counts["pass"], "unmet": counts["fail"], "unobserved": counts["unobserved"]}
        facts |= {"judged_revision": task.revision} | _work_judged(write, task)
        if not_passed:
            facts["not_passed"] = not_passed
        if args.scores:
            facts["scores"] = args.scores
            rows.append(f"\nScores: {', '.join(f'{name} {score}' for name, score in args.scores.items())}.")
            rows += [f"{one.name} is under its pass mark of {one.pass_mark}." for one in low]
        facts |= claims.moved_to(write, task, _AFTER[result])
        entry = log.entry(write, may, task, "review", "\n".join(rows), result=result, **facts)
        for number, verdict in given.items():
            _keep(write, may, task, number, criteria[number], verdict)
        if result == "fail":
            task.verdicts.update(passed=False)
            write.notices.append("The task goes back for more work, with your findings in its runbook.")
        elif result == "pass":
            task.verdicts.all().delete()
            tasks.tell_what_follows(write, may, task)
        return Logged(ref=entry.ref, kind="review", task=describe.item(may, task), notices=write.notices)


def rubric_of(start: Event) -> list[scores.Dimension]:
    return [scores.Dimension(**one) for one in event_lines.strings_of(start).get("rubric", ())]


def _rubric_for(caller: Caller, task: Record, given: dict[str, int]) -> list[scores.Dimension]:
    """Find the rubric of the harness run that waits for this reviewer, if any, and require its scores."""
    step = event_queries.on(task).filter(kind="harness_step").order_by("-number").first()
    if not step:
        return []
    start = Event.objects.get(number=step.facts["run"])
    # A run may be resumed with another reviewer.
    reviewer = (step if step.facts["step"] == "review" else start).facts.get("agent")
    rubric = rubric_of(start) if caller.actor in (reviewer, start.facts.get("agent")) else []
    if rubric and set(given) != {one.name for one in rubric}:
        wanted = ", ".join(f"{one.name}=N" for one in rubric)
        how = PerFace(f'scores="{wanted}"', cli=f'--scores "{wanted}"')
        raise Invalid(say("Nothing was saved: this review also needs {}, each from 0 to {}.", how, scores.BEST))
    return rubric


def _require_independent(caller: Caller, task: Record) -> None:
    if task.status != "review":
        raise Refused(f"{task.ref} is {task.status}, and only a task in review is judged. Add a comment instead.")
    if has_worked_on(caller, task):
        raise Forbidden(
            f"{caller.actor} worked on {task.ref}, and so cannot review it. Ask another agent, or a person."
        )


def has_worked_on(caller: Caller, task: Record) -> bool:
    rows = event_queries.on(task).filter(actor=caller.actor).values_list("number", "kind", "facts")
    # Undoing an agent is no work on the task.
    undoing = {n for last, kind, facts in rows if kind == "undone" for n in range(facts["steps_from"], last)}
    own = [(kind, facts) for number, kind, facts in rows if number not in undoing]
    return any(
        kind in ("task_started", "task_finished") or (kind != "review" and facts.get("status") in STARTED_STATUSES)
        for kind, facts in own
    )


def _by_criterion(may: Rights, task: Record, criteria: dict[int, str], verdicts: list[Given]) -> dict[int, Given]:
    given: dict[int, Given] = {}
    for verdict in verdicts:
        # With one criterion or none, there is no doubt which is meant.
        is_plain = len(criteria) == 1 and (not verdict.criterion or (verdict.criterion == 1 and 0 in criteria))
        number = next(iter(criteria)) if is_plain else verdict.criterion
        if number not in criteria or number in given:
            fault = "is judged twice" if number in given else "is not one of its criteria"
            numbers = ", ".join(map(str, criteria))
            wanted = "one verdict, for the whole task" if 0 in criteria else f"one verdict for each of {numbers}"
            raise Invalid(f"Criterion {verdict.criterion} {fault}. {task.ref} takes {wanted}.")
        given[number] = verdict
    settled = set(task.verdicts.filter(passed=True).values_list("criterion", flat=True))
    # A person who sends work back need not vouch for the rest of it.
    if may.is_person and any(verdict.result == "fail" for verdict in given.values()):
        settled = set(criteria)
    if missing := [number for number in criteria if number not in {*given, *settled}]:
        named = "; ".join(f"{number} ({criteria[number][:60]})" for number in missing[:20])
        raise Invalid(
            f"Nothing was saved: a verdict is missing for {named}. Use unobserved for what you could not check."
        )
    return dict(sorted(given.items()))


def _work_judged(write: Write, task: Record) -> dict[str, str]:
    """Give the commit, and the tree if it was not all committed, at which the work was finished."""
    into_review = event_queries.on(task).filter(facts__status="review").exclude(kind="review")
    finished = into_review.order_by("-number").first()
    if not (finished and finished.git and finished.git["head"]):
        return {}
    head = finished.git["head"]
    here = write.caller.checkout and write.caller.checkout.facts
    if here and here.head != head:
        write.notices.append(
            f"The work was finished at {head[:7]}, and your checkout is at another commit. Both are recorded."
        )
    if finished.facts.get("uncommitted") and "tree" in finished.facts:
        return {"commit": head, "tree": finished.facts["tree"]}
    return {"commit": head}


def _keep(write: Write, may: Rights, task: Record, number: int, criterion: str, given: Given) -> None:
    standing = Verdict.objects.get_or_create(task=task, criterion=number, defaults={"passed": False})[0]
    asked = standing.question
    if asked and not asked.purged_at:
        if given.result != "unobserved" and may.is_person:
            log.answer(write, may, task, asked, f"{given.result}: {given.evidence}")
            standing.question = None
        elif given.result == "pass":
            raise Refused(
                f"Nothing was saved: criterion {number} waits for a person to answer {asked.ref}. "
                "Judge it unobserved until then."
            )
        else:
            write.notices.append(f"Criterion {number} still waits for a person to answer {asked.ref}.")
    elif given.result == "unobserved":
        text = f"Does this hold? {one_line(criterion)[:450]}\nA review could not observe it: {given.evidence}"
        standing.question = log.note(write, may, task, "question", text)
        write.notices.append(
            f"{standing.question.ref} asks a person about it, who settles it with `afterchat review {task.ref}`."
        )
    standing.passed = given.result == "pass"
    standing.save()
