"""Git's facts of a repository in a workspace, and how it differs from when a run began.

If the task was started in a checkout, the work is all that differs from that checkout's commit, which the clone must
have. Otherwise it is all that differs from the clone's last commit before the start.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from django.utils import timezone

from afterchat.content import git, masking
from afterchat.domain import limits
from afterchat.domain.caller import UNSEEN_ORIGIN, Caller, Checkout, GitFacts
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import FileChange, Landing, Work
from afterchat.errors import AfterchatError, Refused
from afterchat.ops.records import deliveries
from afterchat.ops.workspaces import jobs, output
from afterchat.schemas.runners import Asked
from afterchat.store.models import Run, Workspace

_GIT_S = 20
# A shorter secret may as well be a word of a path.
_SHORTEST_MASKED = 12
_PART = "\0\0--\0\0"


@dataclass(frozen=True)
class Snapshot:
    checkout: Checkout
    evidence: Evidence
    top: str
    untracked: frozenset[str]
    # The run's, which one that began in no checkout gets here.
    base: dict[str, Any]
    # The main branch's name, if the repository has one.
    main: str
    has_origin: bool


def take(caller: Caller, workspace: Workspace, folder: str, run: Run, left_out: Iterable[str] = ()) -> Snapshot:
    known = run.base or _carried(run, workspace)
    spared = "".join(f"{path}\0" for path in left_out)
    wanted = "".join(f"{path}\0" for path in known["files"])
    variables = {"STARTED": str(int(run.started_at.timestamp())), "LEFT_OUT_BYTES": str(len(spared.encode()))}
    variables |= {"BEGAN": known.get("head") or "", "FOLLOWS": known.get("follows") or "", "LC_ALL": "C"}
    variables["BEGAN_REF"] = began_ref(run.task_id) if run.pk else ""
    variables["NOW"] = str(int(time.time()))
    variables["MAIN"] = run.task.project.main_branch if run.pk else ""
    variables["OTHERS"] = " ".join(deliveries.other_heads(run.task)) if run.pk else ""
    script = Path(__file__).with_suffix(".sh").read_text()
    asked = Asked(
        command=script,
        cwd=folder,
        env=variables,
        text=spared + wanted,
        close_stdin=True,
        timeout_s=_GIT_S,
        is_masked=False,
    )
    failure = f"Git's state cannot be read in {workspace.ref}"
    with jobs.done(caller, workspace, "run", asked, failure, _GIT_S + 5) as job:
        printed = b"".join(output.whole(job))
    # The names of the branch and of the changed files go into the ledger.
    for secret in (one.strip() for one in jobs.secrets(workspace)):
        if len(secret) >= _SHORTEST_MASKED:
            printed = printed.replace(secret, masking.MASK)
    said = printed.decode(errors="backslashreplace")
    try:
        if job.exit_code or job.size > limits.OUTPUT_HEAD_BYTES:
            raise ValueError
        return _read(said, workspace, run, known)
    except (ValueError, IndexError):
        complaint = masking.masked(said.rpartition(_PART)[2], jobs.secrets(workspace), tokens=True)
        why = " ".join(complaint.split())[-300:].rstrip(".")
        raise Refused(
            f"{failure}: {why or 'its answer cannot be read'}. Clone the repository there, or name its "
            f"folder: {workspace.ref}:FOLDER."
        ) from None


def began_ref(task: int) -> str:
    """Name the git ref at which a task's own changes begin, in a clone that was made for it."""
    return f"refs/afterchat/began/{task}"


def note_what_is_uncommitted(caller: Caller, workspace: Workspace) -> None:
    """Record what is uncommitted in a user's own folder as it is opened. That is their work, and no run's."""
    with suppress(AfterchatError):
        now = take(caller, workspace, ".", Run(pk=0, started_at=timezone.now(), base={"files": {}}))
        workspace.facts["uncommitted"] = now.evidence.files
        workspace.save(update_fields=["facts"])


def _users_own(run: Run, workspace: Workspace) -> dict[str, str]:
    """Give what was uncommitted in the folder's first workspace since the work began. A later one hides the work."""
    if not (directory := workspace.facts.get("directory")):
        return {}
    same = Workspace.objects.filter(runner=workspace.runner_id, facts__directory=directory, pk__lt=workspace.pk)
    first = same.filter(created_at__gte=run.began_at).order_by("pk").first() or workspace
    return dict(first.facts.get("uncommitted", {}))


def _carried(run: Run, workspace: Workspace) -> dict[str, Any]:
    # What earlier runs have changed counts for this one, as it does in a checkout.
    earlier = Run.objects.filter(task=run.task_id, began_at=run.began_at, pk__lt=run.pk).order_by("-pk")
    bases = filter(None, earlier.values_list("base", flat=True))
    changed: dict[str, str] = next((base.get("changed", {}) for base in bases), {})
    files = _users_own(run, workspace) | changed
    return {"files": files, "changed": changed}


def _read(said: str, workspace: Workspace, run: Run, known: dict[str, Any]) -> Snapshot:
    about, committed, untracked, unmerged, uncommitted, worked_on, staged, submodules, inner, tree, _ = said.split(
        _PART
    )
    head, base, branch, main, fork, origin, root, own_id, lacks, top = about.removesuffix("\n").split("\n", 9)
    if "\0" in about or not all(git.is_object(name) for name in (tree, *filter(None, (head, base, fork, root)))):
        raise ValueError
    blobs = {path: now for path, _, now in git.read_diff(uncommitted)}
    own = {*_each(committed), *blobs, *known["files"]}
    changed = {path: then for path, then, _ in git.read_diff(worked_on) if path in own}
    now = {row.split("\t", 1)[1]: " ".join(row.split()[:2]) for row in _each(staged)}
    for path, then in known["files"].items():
        if now.get(path, git.GONE) == then:
            changed.pop(path, None)
        # What was uncommitted in a checkout at the start need not be in a clone of it.
        elif path in known.get("changed", ()):
            changed[path] = then
    for path in _each(submodules):
        blobs[path] = f"{blobs.get(path, '')} {inner.strip()}"
        changed.setdefault(path, "submodule")
    folder = top.removeprefix(workspace.facts.get("folder", "/workspace")).strip("/")
    address = git.address(origin)
    checkout = Checkout(
        tuple(f"{kind}:{mark[:100]}" for kind, mark in (("id", own_id), ("root", root)) if mark),
        (f"remote:{address}", UNSEEN_ORIGIN) if address else (UNSEEN_ORIGIN,),
        GitFacts(branch or None, head or None, tuple(blobs)[: git.MOST_CHANGED_FILES], len(blobs)),
        machine=workspace.runner.ref,
        worktree=f"{workspace.ref}:{folder}".rstrip(":"),
        workspace=workspace.ref,
    )
    lineage: dict[str, Any] = {"descends": "began" not in lacks, "has_earlier_work": "follows" not in lacks}
    evidence = Evidence(run.pk, head or None, tree, blobs, _each(unmerged), changed, **lineage)
    after = {path: blob for path, _, blob in git.read_diff(worked_on)}
    after = {path: after.get(path) or now.get(path, git.GONE) for path in changed}
    evidence = _with_work(evidence, after, main, fork, run) if changed else evidence
    new_base = {"head": base or None} | known
    return Snapshot(checkout, evidence, top, frozenset(_each(untracked)), new_base, main, has_origin=bool(origin))


def _with_work(evidence: Evidence, after: dict[str, str], main: str, fork: str, run: Run) -> Evidence:
    """Add what the work can be recognised by. A checkout that has its commit fills in the rest, and looks again."""
    paths = sorted(evidence.changed)[: limits.RECOGNISED_FILES]
    work = Work(
        head=evidence.head,
        is_committed=evidence.changed.keys().isdisjoint(evidence.files),
        files={path: FileChange(evidence.changed[path], after[path]) for path in paths},
        fork=fork or None,
        began=int(run.began_at.timestamp()) if run.pk else 0,
    )
    landing = Landing("unmerged" if main else "unknown", main)
    if work.is_committed and fork and fork == evidence.head:
        landing = Landing("merged", main, fork)
    return replace(evidence, work=work, landing=landing)


def _each(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, listed.split("\0")))
