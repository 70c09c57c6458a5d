import textwrap
from typing import Any

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Refused
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import answers, claims, describe, editing, links, mentions, notes, releasing, revisions
from afterchat.ops.work import decisions
from afterchat.schemas.fields import one_line
from afterchat.schemas.notes import CreateNote
from afterchat.schemas.runs import NEXT
from afterchat.schemas.work import Logged, LogWork
from afterchat.store.index import writer
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Entry, Link, Record, Run, Verdict

_TITLE_WIDTH = 160


def log_work(caller: Caller, args: LogWork) -> Logged:
    """Record a checkpoint, a decision, a question, an answer, a handover, or instructions for the next run."""
    with writing(caller) as write:
        may = rights(caller)
        text = args.text
        if args.why:
            text += f"\n\nWhy: {args.why}"
        if args.next_action:
            text += NEXT + args.next_action
        question = lookup.record(may, args.question_ref) if args.question_ref else None
        if question and question.type == "task" and not args.task:
            # People answer a task, and mean its one open question.
            args.task, question = question.ref, None
        elif question:
            question = lookup.live_record(may, question.ref, "note", role="question_ref")
        asked_on = [one for one in answers.tasks_of(question) if may.writes(one.project_id)] if question else []
        if question and question.kind == "question" and not (args.task or asked_on):
            return _answer_on_no_task(write, may, question, text)
        task = claims.task_meant(may, args.task or (asked_on[0].ref if asked_on else None))
        may.require_write(task.project_id)
        if args.kind == "checkpoint":
            run = claims.held(may, task)
            Run.objects.filter(pk=run.pk).update(checkpoint_at=write.now)
            ref = entry(write, may, task, "checkpoint", text).ref
        elif args.kind == "handover":
            ref = hand_over(write, may, task, claims.held(may, task), text, "handover").ref
        elif args.kind == "instructions":
            ref = _instruct(write, may, task, text).ref
        elif args.kind == "answer":
            ref = answer(write, may, task, _question(may, task, question), text).ref
            if task.status == "review":
                how = PerFace(say(", which {} gives", Op("review_work")), web="")
                write.notices.append(say("{} is still waiting for a verdict{}.", task.ref, how))
        else:
            made = note(write, may, task, args.kind, text)
            ref = made.ref
            if args.kind == "decision":
                decisions.place_new(write, may, task, made)
            elif not (may.is_person or args.wait):
                write.notices.append(answers.how_to_wait(ref))
        claims.touch(write, task)
        claims.moved_to(write, task, task.status)
        return Logged(ref=ref, kind=args.kind, task=describe.item(may, task), notices=write.notices)


def entry(write: Write, may: Rights, task: Record, kind: str, text: str, appendix: str = "", **facts: Any) -> Entry:
    """Add an entry to the task. The `appendix` may quote a command's output, and so is not read for citations."""
    added = editing.add_entry(write, task, f"{text}\n\n{appendix}" if appendix else text, kind=kind, **facts)
    links.follow_mentions(may, task, "", facts.get("output", ""))
    editing.written(may, task, "", text)
    return added


def hand_over(write: Write, may: Rights, task: Record, run: Run, text: str, ending: str) -> Entry:
    claims.end(write, run, ending)
    decisions.place_all(write, may, task, run)
    if waits := describe.item(may, task).waits:
        state = f"not ready: {'; '.join(waits)}"
    else:
        state = "shown as blocked until somebody resumes it" if ending == "blocked" else "ready to resume"
    write.notices.append(f"The claim is released, and the task is {state}.")
    return entry(write, may, task, "handover", text, strings=claims.remember_changes(write, run))


def _instruct(write: Write, may: Rights, task: Record, text: str) -> Entry:
    if not task.is_open:
        raise Refused(f"{task.ref} is {task.status}, so it has no next run. Reopen it first, or create a new task.")
    run = claims.last_run(task)
    if run and claims.is_live(run):
        notice = (
            f"{run.actor_id} is working on it now, and has not seen these instructions. They are for the next start."
        )
    else:
        notice = f'The instructions will be in the next runbook, so just tell an agent "do {task.ref}".'
    write.notices.append(notice)
    return entry(write, may, task, "instructions", text)


def _title_and_body(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition("\n")
    if len(first) <= limits.TITLE_CHARS:
        return one_line(first), rest.strip()
    return textwrap.wrap(one_line(first[:2000]) or "…", _TITLE_WIDTH)[0] + "…", text


def note(write: Write, may: Rights, task: Record, kind: str, text: str, **facts: Any) -> Record:
    """Make a note that is linked to the task. One event records both."""
    title, body = _title_and_body(text)
    made = editing.new(
        write, task.project, "note", kind="finding" if kind == "answer" else kind, title=title, body=body
    )
    digest = revisions.store(write, made, None)["digest"]
    writer.index_new(made)
    Link.objects.create(source=made, relation="related", target=task)
    editing.written(may, made, "", made.written())
    event = {"decision": "decision", "question": "question_opened", "answer": "question_resolved"}[kind]
    write.event(event, task.ref, target=made.ref, note_digest=digest, **facts)
    if kind == "question":
        mentions.note(write, made)
    return made


def answer(write: Write, may: Rights, task: Record, question: Record, text: str) -> Record:
    if Verdict.objects.filter(question=question).update(question=None):
        may.require_person(f"answer {question.ref}, which is about what a review could not observe")
    may.require_write(question.project_id)
    made = note(write, may, task, "answer", text, question=question.ref)
    Link.objects.create(source=made, relation="supersedes", target=question)
    write.notices.append(f"{question.ref} is answered.")
    if event_queries.on(task).filter(kind="task_dispatched").exists():
        releasing.tell_if_unreleased(write, may, [task])
    return made


def _answer_on_no_task(write: Write, may: Rights, question: Record, text: str) -> Logged:
    title, body = _title_and_body(text)
    given = CreateNote(project=question.project_id, title=title, body=body, kind="finding", supersedes=[question.ref])
    ref = notes.create_note(write.caller, given).ref
    return Logged(ref=ref, kind="answer", task=None, notices=[f"{question.ref} is answered."])


def _question(may: Rights, task: Record, named: Record | None) -> Record:
    # One that a review put to a person stays open for them, whatever an agent has done to the note.
    for_a_person = Record.objects.filter(pk__in=task.verdicts.values("question"), purged_at=None)
    waiting = list((claims.open_questions(task) | for_a_person).filter(may.visible()))
    if named in waiting or (len(waiting) == 1 and not named):
        return named or waiting[0]
    if answered := named or (not waiting and claims.linked_notes(task).filter(may.visible(), kind="question").last()):
        answers.require_unanswered(may, answered)
    if not waiting:
        raise Refused(f"{task.ref} has no open question. Save what you learned as a note, or as a decision.")
    start = f"{named.ref} is not an open question of {task.ref}. " if named else ""
    listed = "; ".join(f"{one.ref} ({one.title[:60]})" for one in waiting[:10])
    raise Refused(say("{}Pass {}, one of: {}.", start, Arg("question_ref"), listed))
