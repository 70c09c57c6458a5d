"""Claims, git's movement, and the answers of the work tools."""

from afterchat.domain.times import age
from afterchat.messages import Op, worded
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.health import Diagnosis
from afterchat.schemas.projects import Policy
from afterchat.schemas.runs import Mark, RunOut
from afterchat.schemas.standing import Merge
from afterchat.schemas.work import Checked, Contract, Finished, Logged, Verifying, check_lines
from afterchat.text.plurals import counted


def dirty(changed: list[str], count: int, most: int = 5) -> str:
    rest = f" and {count - most:,} more" if count > most else ""
    return f"dirty: {', '.join(lines.clip(path, 80) for path in changed[:most])}{rest}" if count else "clean"


def mark(found: Mark) -> str:
    """Say when and where a handover was written, and how git has moved since."""
    if found.source == "absent":
        return f"{age(found.time)}; git's facts are absent"
    text = f"{age(found.time)} at {lines.commit(found.branch, found.head)}"
    if found.changed_count:
        text += f", {dirty(found.changed, found.changed_count)}"
    if found.source == "reported":
        text += " (client-reported)"
    if not (moved := found.movement):
        return f"{text}; no checkout of it is here to compare"
    ahead, behind = counted(moved.ahead, "commit"), counted(moved.behind, "commit")
    differences = [f"lacks {behind} of that work"] if moved.behind else []
    if moved.ahead:
        differences.append(f"has {counted(moved.ahead, 'other commit')}")
    apart = " and ".join(differences) or "is at the same commit"
    further = ""
    if moved.its_branch_ahead:
        further = f"; the work's branch has gained {counted(moved.its_branch_ahead, 'commit')} since"
    there = (
        f"; the work was in {lines.clip(found.worktree, 200)}" if found.worktree and not moved.is_same_worktree else ""
    )
    since = {
        "exact": "is at that exact commit",
        "advanced": f"has advanced by {ahead}",
        "diverged": f"has diverged: it {apart}",
        "other_branch": f"is on {lines.commit(moved.branch, moved.head)}, which {apart}{further}{there}",
        "unknown": "lacks that commit, so it has diverged or needs a fetch",
    }
    return f"{text}; this checkout {since[moved.state]}"


def whereabouts(run: RunOut) -> str:
    """Say where a run that has not ended stands."""
    text = f"{run.actor} {'went silent' if run.state == 'silent' else 'still holds it'}, last heard {age(run.seen_at)}"
    if run.process_is_gone:
        text += ", and its process is gone"
    if not run.worktree:
        return f"{text}. It had no checkout."
    where = lines.clip(run.worktree, 300)
    if not run.now:
        return f"{text}. Worktree {where}, on {lines.clip(run.machine or '', 60)}."
    if not run.now.exists:
        return f"{text}. Its worktree {where} is gone."
    now = f"{lines.commit(run.now.branch, run.now.head)}, {dirty(run.now.changed, run.now.changed_count)}"
    return f"{text}. Worktree {where} is now at {now}."


def merge(found: Merge) -> str:
    if found.state != "unknown":
        return f"Its code is {lines.merge(found)}."
    if not found.head:
        return "It is not known whether it is merged, as no commit was recorded."
    why = f"no checkout could tell from {lines.commit(found.branch, found.head)}"
    if not found.main:
        why = "no checkout has found the main branch. `afterchat project set KEY --main-branch NAME` names it"
    return f"It is not known whether it is merged: {why}."


def policy(found: Policy) -> str:
    demands = {
        f"verify command `{found.verify}` (up to {found.verify_minutes:g} min)": found.verify,
        "proof": found.require_proof,
        "independent review": found.require_review,
    }
    required = "; ".join(demand for demand, applies in demands.items() if applies) or "no proof or review"
    main = f" The main branch is {found.main_branch}." if found.main_branch else ""
    setup = f" New worktrees are set up with `{found.setup}`." if found.setup else ""
    lapse = f"A claim lapses after {found.idle_hours:g} idle hours."
    return f"Finishing requires: {required}. {lapse}{main}{setup}{_recipe(found)}"


def _recipe(found: Policy) -> str:
    text = f" Its workspaces need the credentials: {', '.join(found.credentials)}." if found.credentials else ""
    if found.repository:
        text += f" Its repository is `{found.repository}`. Without a checkout, {for_the_code('REF')} clones it."
    return text


def for_the_code(task: str) -> str:
    """Name the one call that gives a task's code to a caller who has no checkout."""
    return str(Op("create_workspace", task=task))


@text_form
def logged(result: Logged) -> str:
    on = f", on {result.task.ref} [{lines.state(result.task)}]" if result.task else ""
    return "\n".join([f"{result.ref} logged: {result.kind}{on}.", *result.notices[:20]])


@text_form
def finished(result: Finished) -> str:
    task = result.task
    text = [f"{task.ref} finished as {result.outcome}, and is now [{lines.state(task)}]. The report is {result.entry}."]
    if result.checks:
        text.append(worded(check_lines(result.checks)))
    if task.merge and task.merge.head:
        text.append(merge(task.merge))
    if result.loose_ends:
        text.append(f"Loose ends, now tasks: {', '.join(result.loose_ends)}.")
    return "\n".join([*text, *result.notices[:20]])


@text_form
def checked(result: Checked) -> str:
    verdict = "would be accepted" if result.passes else "would be refused"
    return "\n".join([f"{result.task} {verdict} as completed.", worded(check_lines(result.checks)), *result.notices])


@text_form
def verifying(result: Verifying) -> str:
    ending = "".join(f"\n  > {line}" for line in result.last_lines.splitlines()[-5:])
    stale = ", ".join(lines.clip(path, 100) for path in result.restarted_for)
    why = f" It was started again, as these changed after it ran: {stale}. Add any that are not work to .gitignore."
    return (
        f"{result.task} is not finished yet: the verify command has run for {result.seconds} s, and continues. "
        f"Change no file, and repeat this call to get its result.{why if stale else ''}{ending}"
    )


@text_form
def diagnosis(result: Diagnosis) -> str:
    rows = [
        f"[{one.result.replace('fail', 'FAIL')}] {one.name}: {one.detail.rstrip('.')}. {one.fix or ''}".rstrip()
        for one in result.findings
    ]
    return "\n".join([*rows, *(f"{number}. {step}" for number, step in enumerate(result.steps, 1))])


@text_form
def contract(result: Contract) -> str:
    return f"{result.task}: {policy(result.policy)}"
