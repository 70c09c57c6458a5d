import time
from typing import Any

from afterchat.content.masking import shown_command
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence
from afterchat.domain.vocabulary import CLOSING_OUTCOMES
from afterchat.errors import Offline, Refused
from afterchat.messages import Op, PerFace, joined, say
from afterchat.ops.core import receipts
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import checkboxes, claims, deliveries, describe, editing, links, tasks
from afterchat.ops.work import bases, contract, decisions, log, product, proof, start, switching
from afterchat.ops.work.checks import failed as failed_checks
from afterchat.ops.work.checks import named as named_files
from afterchat.ops.work.product import Product
from afterchat.ops.workspaces import proof as workspace_proof
from afterchat.ops.workspaces import way_home
from afterchat.schemas.runs import NEXT
from afterchat.schemas.work import Check, Finished, FinishWork, check_lines
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Delivery, Entry, Record, Run

_MOST_NAMED = 20


def finish_work(caller: Caller, args: FinishWork) -> Finished:
    """End a run with an outcome. One that closes the task is checked first, and a refusal is logged."""
    found = None
    kept = []
    switched: list[str] = []
    without_facts: list[str] = []
    if args.workspace:
        deadline = time.monotonic() + limits.CALL_S
        may = rights(caller)
        task = claims.task_meant(may, args.task)
        run = claims.held(may, task)
        args.task = task.ref
        run.scope = run.scope and [*run.scope, *args.scope]
        try:
            switched = switching.for_a_finish(may, args.workspace, task)
            found = workspace_proof.gather(may, args.workspace, task, run, is_judged=args.outcome in CLOSING_OUTCOMES)
            caller = found.caller
            run.base = found.base
        except (Offline, Refused) as error:
            # Whatever has become of the workspace, it must be possible to say so and stop.
            if args.outcome in CLOSING_OUTCOMES:
                raise
            without_facts = [say("The finish is recorded without the workspace's git facts. {}", error)]
        # A finish that is about to be refused stores nothing.
        if not failed_checks(_judged(rights(caller), task, run, args)[0]):
            kept = workspace_proof.keep_work(may, args.workspace, run, deadline)
    with writing(caller) as write:
        may = rights(caller)
        task = claims.task_meant(may, args.task)
        run = claims.held(may, task)
        write.notices += switched + without_facts
        whereabouts = None
        git_facts = None
        if found and found.caller.evidence and found.caller.evidence.run_id == run.pk:
            run.base = found.base
            write.notices += found.notices
            whereabouts = found.whereabouts
            git_facts = found.caller.checkout and found.caller.checkout.facts
        if start.widen(write, task, run, args.scope):
            write.notices.append(f"The scope is widened to {', '.join(run.scope)[:500]}.")
        checks, made = _judged(may, task, run, args)
        evidence = contract.evidence_for(caller, run) if checks else None
        facts = {"outcome": args.outcome} | _facts(evidence, caller.checkout.workspace if caller.checkout else "")
        failed = failed_checks(checks)
        if not failed:
            entry = _end(write, may, task, run, args, checks, made, facts, kept)
            if git_facts:
                run.branch = whereabouts.branch if whereabouts else git_facts.branch or ""
                run.head = git_facts.head or ""
                run.save(update_fields=["branch", "head"])
            if whereabouts:
                _note_where_it_is(write, task, entry, whereabouts)
            write.notices += kept
            loose_ends = [_loose_end(write, may, task, title) for title in dict.fromkeys(args.loose_ends)]
            checkboxes.count_around(task)
            if task.status == "done":
                tasks.tell_what_follows(write, may, task)
            finished = Finished(
                task=describe.item(may, task),
                outcome=args.outcome,
                entry=entry.ref,
                checks=checks,
                loose_ends=loose_ends,
                notices=write.notices,
            )
            return receipts.kept(finished)
        claims.heard_from(run, task.project, write.now, caller)
        if receipts.is_first_refusal():
            write.event("finish_refused", task.ref, strings=_strings(write, run), failed=failed, **facts)
    state = f"{task.ref} is not finished: the refusal is logged, and you still hold it."
    next_action = PerFace("a next_action", cli="--next")
    advice = say("Fix the failing check and finish again, or finish as partial or blocked with {}.", next_action)
    raise Refused(say("{}\n{}\n{}", state, check_lines(checks), joined("\n", [advice, *switched])))


def _note_where_it_is(write: Write, task: Record, entry: Entry, found: way_home.Whereabouts) -> None:
    """Record the branch from which others get a workspace's work, and tell the caller what is left to do."""
    delivery = Delivery.objects.filter(task=task, event=entry.event or 0, is_of_subtasks=False)
    is_delivered = bool(delivery.update(branch=found.branch, is_pushed=found.is_pushed))
    if is_delivered and found.is_pushed is False:
        way_home.expect_a_push(found, entry.event or 0)
    write.notices.insert(0, way_home.in_words(found, task, is_delivered=is_delivered))


def _judged(may: Rights, task: Record, run: Run, args: FinishWork) -> tuple[list[Check], Product | None]:
    if args.outcome not in CLOSING_OUTCOMES:
        return [], None
    evidence = contract.evidence_for(may.caller, run)
    made = product.of(may, task, run, evidence, args.summary) if args.outcome == "completed" else None
    return contract.checks(may, task, run, made), made


def _facts(evidence: Evidence | None, workspace: str) -> dict[str, Any]:
    facts: dict[str, Any] = {"workspace": workspace} if workspace else {}
    if not evidence:
        return facts
    facts["uncommitted"] = bool(evidence.files)
    if evidence.tree:
        facts["tree"] = evidence.tree
    if ran := evidence.verification:
        facts["exit_code"] = ran.exit_code
        facts["duration_ms"] = ran.duration_ms
        facts["ran_in"] = "workspace" if workspace else "checkout"
        if ran.output:
            facts["output"] = ran.output
    return facts


def _strings(write: Write, run: Run) -> dict[str, object]:
    ran = write.caller.evidence and write.caller.evidence.verification
    strings = claims.remember_changes(write, run)
    if ran:
        strings["verify"] = [shown_command(command) for command in ran.commands]
    return strings


def _end(
    write: Write,
    may: Rights,
    task: Record,
    run: Run,
    args: FinishWork,
    checks: list[Check],
    made: Product | None,
    facts: dict[str, Any],
    kept: list[str],
) -> Entry:
    next_action = NEXT + args.next_action if args.next_action else ""
    text = args.summary + next_action
    if args.outcome in ("partial", "blocked"):
        write.event("task_finished", task.ref, **facts)
        state = "\n\n".join([args.summary, *kept])
        return log.hand_over(write, may, task, run, state + next_action, args.outcome)
    evidence = contract.evidence_for(write.caller, run)
    status = "todo"
    named: list[str] = []
    if checks:
        facts["proof"], named = proof.of_a_finish(may, task, evidence, made)
        needs_review = describe.policy(task.project, task).require_review
        status = "review" if needs_review or facts["proof"] == "check_changed" else "done"
        if evidence and facts["proof"] == "check_changed":
            bases.remember_check(run, evidence)
        if evidence and evidence.files and facts["proof"] == "uncommitted":
            write.notices.append(f"Not committed: {named_files(list(evidence.files))}.")
        task.verdicts.update(passed=False)
    claims.end(write, run, args.outcome, facts.get("proof", ""))
    decisions.place_all(write, may, task, run)
    facts["strings"] = _strings(write, run) | ({"named": named[:_MOST_NAMED]} if named else {})
    report = f"{args.outcome}: {text}" if text else args.outcome
    appendix = "\n".join(filter(None, [check_lines(checks), *kept]))
    facts |= claims.moved_to(write, task, status)
    entry = log.entry(write, may, task, "finish", report, appendix, **facts)
    if made and not made.is_records and entry.event:
        deliveries.record(write, task, entry.event, evidence)
    elif checks:
        deliveries.drop_unless_here(write, task)
    if status == "review":
        write.notices.append(
            say("The task waits for someone who did none of the work to judge it with {}.", Op("review_work"))
        )
    return entry


def _loose_end(write: Write, may: Rights, task: Record, title: str) -> str:
    made = editing.new(write, task.project, "task", title=title, status="todo", context=f"Left over from {task.ref}.")
    editing.create(write, may, made)
    links.add(write, may, made, "related", task)
    return made.ref
