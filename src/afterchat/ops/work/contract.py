"""What must hold for work to count as completed. The caller's machine gathers the evidence; this judges it."""

from collections.abc import Iterator

from django.db.models import Q
from django.utils import timezone

from afterchat.domain import scopes
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence
from afterchat.domain.profiles import DEMANDS, PROFILES, Demand
from afterchat.domain.times import age
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import consent, event_queries
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims, deliveries, describe
from afterchat.ops.work import bases, product, proof, start
from afterchat.ops.work.checks import failed, fails, named, passes, unchecked, without_git
from afterchat.ops.work.product import Product
from afterchat.ops.workspaces import finding
from afterchat.schemas.work import Check, Checked, Contract, GetContract, OnTask
from afterchat.store import engine
from afterchat.store.models import Record, Run

_START_AGAIN = PerFace("start again with takeover=true", cli="run `afterchat start --takeover` again")


def get_contract(caller: Caller, args: GetContract) -> Contract:
    """What a caller's machine needs to know to gather the evidence for a task."""
    may = rights(caller)
    task = start.next_ready(may, args.project) if args.starting and not args.task else claims.task_meant(may, args.task)
    run = claims.held(may, task) if args.finishing else claims.last_run(task)
    if args.own_verify and not task.project.verify:
        # Consent is asked for before the command runs, and not after it.
        consent.own_verify_is_proof(may, task.project_id)
    if run and args.finishing:
        with engine.unless_busy():
            claims.heard_from(run, task.project, timezone.now(), caller)
    if run and args.starting:
        run = bases.to_measure(caller, run)
    found = Contract(
        task=task.ref,
        run=claims.described(run, task.ref) if run else None,
        run_id=run.pk if run else 0,
        base=run.base if run else None,
        policy=describe.policy(task.project, task),
        is_projects_checkout=may.folder_project == task.project_id,
    )
    if run:
        found.began_at = run.began_at
        found.other_heads = deliveries.other_heads(task)
        found.finished_at = deliveries.head_of(task)
        found.is_elsewhere = args.starting and not claims.is_here(run, caller)
        if found.is_elsewhere and found.base:
            found.base.follows = run.head or None
    if run and not args.starting:
        found.unreviewed = deliveries.unreviewed_checks(task)
        code = deliveries.below([task.pk]).filter(may.visible("task__project"), project=task.project_id)
        found.subtasks = [deliveries.delivered(one, one.task.ref) for one in code.select_related("task")]
    return found


def check_work(caller: Caller, args: OnTask) -> Checked:
    """Judge a task's contract as a finish would, and change nothing."""
    may = rights(caller)
    task = claims.task_meant(may, args.task)
    # Anyone may look, but only at the files that the work is in.
    if not (run := claims.last_run(task)) or run.ending or (run.worktree and not claims.is_here(run, caller)):
        run = claims.held(may, task)
    found = checks(may, task, run, product.of(may, task, run, evidence_for(caller, run), ""))
    return Checked(task=task.ref, checks=found, passes=not failed(found), notices=list(drift(run)))


def drift(run: Run) -> Iterator[str]:
    if not claims.is_live(run):
        yield f"The claim has gone silent: last heard {age(run.seen_at)}. Anyone may resume it."
    elif claims.described(run, "").checkpoint_due_at < timezone.now():
        minutes = PROFILES[run.profile].checkpoint_minutes
        yield f"A checkpoint is due: the {run.profile} profile asks for one every {minutes} minutes."


def evidence_for(caller: Caller, run: Run) -> Evidence | None:
    """Give the caller's evidence, unless the task was claimed again while it was gathered."""
    return caller.evidence if caller.evidence and caller.evidence.run_id == run.pk else None


def checks(may: Rights, task: Record, run: Run, made: Product | None) -> list[Check]:
    """Judge a finish as completed, with what the run has made, or else as no_change."""
    evidence = evidence_for(may.caller, run)
    found = [*proof.checks(may, task, evidence), _scope(run, evidence), _questions(may, task), _git(run, evidence)]
    found += product.subtask_checks(may, task, evidence)
    if not made:
        return [*found, _unchanged(run, evidence)]
    if may.executes and not (may.caller.checkout and may.caller.checkout.workspace):
        found[:0] = _forgotten_workspace(may, task, run, evidence)
    demands = [_demand(demand, task, run, evidence) for demand in PROFILES[run.profile].demands]
    # That files have changed is the usual case, and a profile that demands it says so itself.
    if made.same_as or not (made.files or any(one.name == "changes" for one in demands) or (run.base and not evidence)):
        found.append(product.check(task, made))
    return found + demands


def _forgotten_workspace(may: Rights, task: Record, run: Run, evidence: Evidence | None) -> Iterator[Check]:
    # Otherwise a checkout that nobody has touched would be verified in place of the work.
    if evidence and evidence.changed:
        return
    if used := finding.used_since(may, task.project_id, run.started_at):
        argument = PerFace(f"workspace={used.ref}", cli=f"--workspace {used.ref}")
        fix = say("you have run commands in {}. If the work is there, pass {}", used.ref, argument)
        if evidence or task.project.verify:
            yield fails("workspace", say("nothing has changed here, and {}; if not, destroy that first.", fix))
        else:
            yield unchecked("workspace", say("{} next time, so that its commit is recorded.", fix))


def _scope(run: Run, evidence: Evidence | None) -> Check:
    if not run.scope:
        return unchecked("scope", "no scope was set")
    if not (evidence and run.base):
        return without_git("scope", run)
    if outside := [path for path in evidence.changed if not scopes.covers(run.scope, path)]:
        since = f" `git diff --stat {run.base['head'][:12]}` and `git status` show it." if run.base["head"] else ""
        widen = PerFace(
            say("finish again with {}", Arg("scope", ",".join(outside[:3]))), cli="finish again with --scope PATH"
        )
        fix = say(
            "If the work needs that, {}, which is logged. If not, undo the change, or add the file to .gitignore.",
            widen,
        )
        return fails("scope", say("changed outside {}: {}.{} {}", named(run.scope), named(outside), since, fix))
    return passes("scope", f"{len(evidence.changed):,} changed, all within {named(run.scope)}")


def _questions(may: Rights, task: Record) -> Check:
    questions = claims.open_questions(task)
    if not questions.exists():
        return passes("questions", "none is open")
    # A reviewer's questions for a person hold up the review, and not the work.
    waiting = questions.exclude(pk__in=task.verdicts.exclude(question=None).values("question"))
    if not waiting.exists():
        return passes("questions", "none is open, except a reviewer's question to a person")
    asked = named(list(waiting.filter(may.visible()).values_list("ref", flat=True))) or "one that you cannot read"
    return fails("questions", f"open: {asked}. Log the answer, or finish with outcome blocked.")


def _git(run: Run, evidence: Evidence | None) -> Check:
    if not (evidence and run.base):
        return without_git("git", run)
    began = (run.base["head"] or "")[:12]
    if evidence.unmerged:
        return fails("git", f"a merge has conflicts in {named(evidence.unmerged)}. Resolve them first.")
    if not evidence.descends:
        fault = f"the branch has diverged: `git merge-base --is-ancestor {began} HEAD` fails, and the work began there"
        fix = "Go back to that line of history, or"
    elif not evidence.has_earlier_work:
        fault = f"this checkout lacks {run.base['follows'][:12]}, where the last run left off"
        fix = "Merge that, or continue in its worktree. If it is not wanted,"
    else:
        return passes("git", f"the head follows from {began or 'the empty repository'}, where the work began")
    return fails("git", say("{}. {} {}, which is logged.", fault, fix, _START_AGAIN))


def _unchanged(run: Run, evidence: Evidence | None) -> Check:
    if not (evidence and run.base):
        return without_git("no_change", run)
    if not evidence.changed:
        return passes("no_change", "no file has changed")
    changed = named(list(evidence.changed))
    return fails("no_change", f"these have changed: {changed}. Undo that, or finish with outcome completed.")


def _since_it_began(task: Record, run: Run) -> Q:
    # What was logged on the task goes by the ledger's order too, since the clock may have been set back.
    events = event_queries.on(task)
    start = events.filter(kind="task_started", time=run.began_at).values("number")[:1]
    logged = events.filter(kind__in=("decision", "question_resolved"), number__gt=start)
    return Q(created_at__gte=run.began_at) | Q(ref__in=logged.values("target"))


def _demand(demand: Demand, task: Record, run: Run, evidence: Evidence | None) -> Check:
    if demand == "cause":
        holds = claims.linked_notes(task).filter(_since_it_began(task, run), kind__in=("decision", "finding")).exists()
        fix: str = say("Log it with {}.", PerFace("kind=decision", cli="`afterchat decision`"))
    elif demand == "checkpoint":
        holds = task.entries.filter(kind="checkpoint", number__gte=run.first_entry).exists()
        fix = "Log one."
    elif not (evidence and run.base):
        return without_git(demand, run)
    elif demand == "changes":
        holds = bool(evidence.changed)
        fix = "If none had to, finish with no_change."
    else:
        left = [path for path in evidence.changed if path in evidence.files]
        holds = not left
        fix = f"Commit {named(left)}."
    if holds:
        return passes(demand, DEMANDS[demand])
    return fails(demand, say("{} demands that {}. {}", run.profile, DEMANDS[demand], fix))
