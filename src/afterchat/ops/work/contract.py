"""What must hold for work to count as completed. The caller's machine gathers the evidence; this judges it."""

from collections.abc import Iterator, Sequence

from django.db.models import Q
from django.utils import timezone

from afterchat.content.masking import masked, shown_command
from afterchat.domain import scopes
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence, Verification
from afterchat.domain.profiles import DEMANDS, PROFILES, Demand
from afterchat.domain.times import age
from afterchat.domain.vocabulary import some_of
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import consent, event_queries
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims, describe
from afterchat.ops.workspaces import finding
from afterchat.schemas.work import Check, Checked, Contract, GetContract, OnTask
from afterchat.store import engine
from afterchat.store.models import Record, Run

_START_AGAIN = PerFace("start again with takeover=true", cli="run `afterchat start --takeover` again")
_MOST_NAMED = 10


def get_contract(caller: Caller, args: GetContract) -> Contract:
    """What a caller's machine needs to know to gather the evidence for a task."""
    may = rights(caller)
    task = claims.task_meant(may, args.task)
    run = claims.held(may, task) if args.finishing else claims.last_run(task)
    if args.own_verify and not task.project.verify:
        # Consent is asked for before the command runs, and not after it.
        consent.own_verify_is_proof(may, task.project_id)
    if run and args.finishing:
        with engine.unless_busy():
            claims.heard_from(run, task.project, timezone.now())
    return Contract(
        task=task.ref,
        run=claims.described(run, task.ref) if run else None,
        run_id=run.pk if run else 0,
        base=run.base if run else None,
        policy=describe.policy(task.project, task),
        is_projects_checkout=may.folder_project == task.project_id,
    )


def check_work(caller: Caller, args: OnTask) -> Checked:
    """Judge a task's contract as a finish would, and change nothing."""
    may = rights(caller)
    task = claims.task_meant(may, args.task)
    # Anyone may look, but only at the files that the work is in.
    if not (run := claims.last_run(task)) or run.ending or (run.worktree and not claims.is_here(run, caller)):
        run = claims.held(may, task)
    found = checks(may, task, run, "completed")
    return Checked(task=task.ref, checks=found, passes=not failed(found), notices=list(drift(run)))


def drift(run: Run) -> Iterator[str]:
    if not claims.is_live(run):
        yield f"It has been silent: last heard {age(run.seen_at)}. Anyone may resume it."
    elif claims.described(run, "").checkpoint_due_at < timezone.now():
        minutes = PROFILES[run.profile].checkpoint_minutes
        yield f"A checkpoint is due: the {run.profile} profile asks for one every {minutes} minutes."


def failed(found: Sequence[Check]) -> list[str]:
    return [check.name for check in found if check.result == "fail"]


def evidence_for(caller: Caller, run: Run) -> Evidence | None:
    """Give the caller's evidence, unless the task was claimed again while it was gathered."""
    return caller.evidence if caller.evidence and caller.evidence.run_id == run.pk else None


def checks(may: Rights, task: Record, run: Run, outcome: str) -> list[Check]:
    evidence = evidence_for(may.caller, run)
    found = [*_verify(may, task, evidence), _scope(run, evidence), _questions(may, task), _git(run, evidence)]
    if outcome == "completed" and may.executes and not (may.caller.checkout and may.caller.checkout.workspace):
        found[:0] = _forgotten_workspace(may, task, run, evidence)
    if outcome == "no_change":
        return [*found, _unchanged(run, evidence)]
    return found + [_demand(demand, task, run, evidence) for demand in PROFILES[run.profile].demands]


def _forgotten_workspace(may: Rights, task: Record, run: Run, evidence: Evidence | None) -> Iterator[Check]:
    # Otherwise a checkout that nobody has touched would be verified in place of the work.
    if evidence and evidence.changed:
        return
    if used := finding.used_since(may, task.project_id, run.started_at):
        argument = PerFace(f"workspace={used.ref}", cli=f"--workspace {used.ref}")
        fix = say("you have run commands in {}. If the work is there, pass {}", used.ref, argument)
        if evidence or task.project.verify:
            yield _fail("workspace", say("nothing has changed here, and {}; if not, destroy that first.", fix))
        else:
            yield _unchecked("workspace", say("{} next time, so that its commit is recorded.", fix))


def _pass(name: str, detail: str) -> Check:
    return Check(name=name, result="pass", detail=detail)


def _fail(name: str, detail: str) -> Check:
    return Check(name=name, result="fail", detail=detail)


def _unchecked(name: str, detail: str) -> Check:
    return Check(name=name, result="unchecked", detail=detail)


def _named(paths: Sequence[str]) -> str:
    return some_of([(path if path.isprintable() else ascii(path))[:150] for path in paths], _MOST_NAMED)


def _verify(may: Rights, task: Record, evidence: Evidence | None) -> Iterator[Check]:
    project = task.project
    ran = evidence and evidence.verification
    # A command that an agent chose for itself may add to the proof, but cannot be it.
    has_proof = project.verify or (ran and may.administers(project.key) and may.caller.consent)
    if project.verify and not (ran and project.verify in ran.commands):
        how = f"Run `afterchat finish` in a checkout of {project.key} (`afterchat init {project.key}` binds one)"
        command = shown_command(project.verify)
        yield _fail("verify", f"`{command}` was not run here. {how}, or finish with outcome partial.")
    elif project.require_proof and not has_proof:
        fix = f"`afterchat project set {project.key} --verify CMD`"
        yield _fail("verify", f"{project.key} demands proof, and has no verify command. A person sets one: {fix}.")
    elif ran:
        yield _exit(ran, may.caller)
        if ran.changed:
            touched = f"it changed {_named(ran.changed)}, or they were edited while it ran"
            yield _fail("verify_clean", f"{touched}. Keep or undo that, and finish again.")
        else:
            yield _pass("verify_clean", "it changed no tracked file")
    else:
        yield _unchecked("verify", "there is no verify command, so the work is unverified")


def _exit(ran: Verification, caller: Caller) -> Check:
    took = f"{ran.duration_ms / 1000:.1f} s"
    output = f" The output is {ran.output}." if ran.output else ""
    if ran.exit_code == 0:
        commands = " and ".join(f"`{shown_command(one)}`" for one in ran.commands)
        return _pass("verify", f"{commands} exited 0 in {took}.{output}")
    ended = f"was stopped at its time limit, after {took}" if ran.timed_out else f"exited {ran.exit_code} in {took}"
    again = f"To reproduce, run it in {claims.place_of(caller)[1]}."
    ending = "".join(f"\n  > {line}" for line in masked(ran.last_lines, [], tokens=True).splitlines())
    return _fail("verify", f"`{shown_command(ran.last_command)}` {ended}. {again}{output}{ending}")


def _without_git(name: str, run: Run) -> Check:
    if run.base and not run.worktree:
        fix = say("Pass {}: that one, or another with the work in it.", Arg("workspace"))
        return _fail(name, say("it was done in a workspace. {}", fix))
    if run.base:
        return _fail(name, f"it was started in {run.worktree}, and there is no checkout here. Finish it there.")
    return _unchecked(name, "it was not started in a checkout, so git's facts are absent")


def _scope(run: Run, evidence: Evidence | None) -> Check:
    if not run.scope:
        return _unchecked("scope", "no scope was set")
    if not (evidence and run.base):
        return _without_git("scope", run)
    if outside := [path for path in evidence.changed if not scopes.covers(run.scope, path)]:
        since = f" `git diff --stat {run.base['head'][:12]}` and `git status` show it." if run.base["head"] else ""
        fix = say(
            "If that is yours, undo it, or have git ignore what is generated. If it came with a merge or a "
            "rebase, or the scope must be wider, {}, which is logged.",
            _START_AGAIN,
        )
        return _fail("scope", say("changed outside {}: {}.{} {}", _named(run.scope), _named(outside), since, fix))
    return _pass("scope", f"{len(evidence.changed):,} changed, all within {_named(run.scope)}")


def _questions(may: Rights, task: Record) -> Check:
    questions = claims.open_questions(task)
    if not questions.exists():
        return _pass("questions", "none is open")
    # A reviewer's questions for a person hold up the review, and not the work.
    waiting = questions.exclude(pk__in=task.verdicts.exclude(question=None).values("question"))
    if not waiting.exists():
        return _pass("questions", "none is open, but for a reviewer's to a person")
    named = _named(list(waiting.filter(may.visible()).values_list("ref", flat=True))) or "one that you cannot read"
    return _fail("questions", f"open: {named}. Log the answer, or finish with outcome blocked.")


def _git(run: Run, evidence: Evidence | None) -> Check:
    if not (evidence and run.base):
        return _without_git("git", run)
    began = (run.base["head"] or "")[:12]
    if evidence.unmerged:
        return _fail("git", f"a merge has conflicts in {_named(evidence.unmerged)}. Resolve them first.")
    if not evidence.descends:
        fault = f"it has diverged: `git merge-base --is-ancestor {began} HEAD` fails, and the work began there"
        fix = "Go back to that line of history, or after a rebase"
    elif not evidence.has_earlier_work:
        fault = f"it lacks {run.base['follows'][:12]}, where the last run left off"
        fix = "Merge that, or go on in its worktree. If it is not wanted, or was squashed,"
    else:
        return _pass("git", f"the head follows from {began or 'the empty repository'}, where the work began")
    return _fail("git", say("{}. {} {}, which is logged.", fault, fix, _START_AGAIN))


def _unchanged(run: Run, evidence: Evidence | None) -> Check:
    if not (evidence and run.base):
        return _without_git("no_change", run)
    if not evidence.changed:
        return _pass("no_change", "no file has changed")
    changed = _named(list(evidence.changed))
    return _fail("no_change", f"these have changed: {changed}. Undo that, or finish with outcome completed.")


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
        return _without_git(demand, run)
    elif demand == "changes":
        holds = bool(evidence.changed or run.base.get("may_have_changed"))
        fix = "If none had to, finish with no_change."
    else:
        left = [path for path in evidence.changed if path in evidence.files]
        holds = not left
        fix = f"Commit {_named(left)}."
    if holds:
        return _pass(demand, DEMANDS[demand])
    return _fail(demand, say("{} demands that {}. {}", run.profile, DEMANDS[demand], fix))
