"""Git's facts of a repository in a workspace, and how it differs from when a run began."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from afterchat.content import git
from afterchat.errors import Refused
from afterchat.ops.workspaces import jobs, output
from afterchat.schemas import limits
from afterchat.schemas.caller import UNSEEN_ORIGIN, Caller, Checkout, GitFacts
from afterchat.schemas.evidence import Evidence
from afterchat.schemas.runners import Asked
from afterchat.store.models import Run, Workspace

_GIT_S = 20
_PART = "\0\0--\0\0"
# With an index and objects of its own, so that nothing is written to the repository.
_SCRIPT = r"""
set -e
if ! top=$(git rev-parse --show-toplevel 2>/dev/null) || [ "${top#"$(cd "$WORKSPACE"; pwd -P)"}" = "$top" ]; then
  command -v git >/dev/null || { echo "git is not installed there"; exit 1; }
  set -- */.git
  [ -e "$1" ] || { echo "it has no git repository"; exit 1; }
  [ $# = 1 ] || { echo "it has several repositories: $*"; exit 1; }
  top=$PWD/${1%/.git}
fi
cd "$top"
scratch=$(mktemp -d); trap 'cat "$scratch/said"; rm -rf "$scratch"' EXIT; exec 2>"$scratch/said"
cat >"$scratch/left-out"
part() { printf '\0\0--\0\0'; }
has() { git merge-base --is-ancestor "$1" HEAD; }
head=$(git rev-parse -q --verify HEAD) || head=
if [ -n "$BEGAN" ] && has "$BEGAN"; then base=$BEGAN; else
  base=$(git rev-parse -q --verify "HEAD@{$SINCE}") || base=$head
  base=$(git merge-base "$base" HEAD) || base=
fi
printf '%s\n' "$head" "$base" "$(git symbolic-ref -q --short HEAD)" "$(git config remote.origin.url)" \
  "$(git rev-list --max-parents=0 --first-parent HEAD --)" "$(git log -1 --format=%ct "$base" --)" \
  "$([ -z "$FOLLOWS" ] || has "$FOLLOWS" || echo lacks)" "$(git config --local afterchat.repository)" "$top"
part; git ls-files -z --others --exclude-standard
part; git diff -z --name-only --diff-filter=U
objects=$(cd "$(git rev-parse --git-path objects)"; pwd)
cp -p "$(git rev-parse --git-path index)" "$scratch/index" || :
export GIT_INDEX_FILE=$scratch/index GIT_OBJECT_DIRECTORY=$scratch GIT_ALTERNATE_OBJECT_DIRECTORIES=$objects
empty=$(git hash-object -t tree /dev/null)
git -c core.splitIndex=false add -A
git -c core.splitIndex=false update-index -z --force-remove --stdin <"$scratch/left-out"
tree=$(git write-tree)
part; git diff-tree -r -z --no-renames "${head:-$empty}" "$tree"
part; git diff-tree -r -z --no-renames "${base:-$empty}" "$tree"
part; printf '%s' "$tree"; part; : >"$scratch/said"
"""


@dataclass(frozen=True)
class Snapshot:
    checkout: Checkout
    evidence: Evidence
    top: str
    untracked: frozenset[str]
    # What a run that began in a checkout keeps as its `base`.
    base: dict[str, Any]


def take(caller: Caller, workspace: Workspace, folder: str, run: Run, left_out: Iterable[str] = ()) -> Snapshot:
    # A reflog counts in whole seconds, and a commit in the second of the start is work.
    since, known = run.started_at - timedelta(seconds=1), run.base or {}
    variables = {"SINCE": f"{since:%Y-%m-%d %H:%M:%S} +0000", "LC_ALL": "C"}
    variables |= {"BEGAN": known.get("head") or "", "FOLLOWS": known.get("follows") or ""}
    asked = Asked(command=_SCRIPT, cwd=folder, env=variables, timeout_s=_GIT_S, close_stdin=True)
    asked.text = "".join(f"{path}\0" for path in left_out)
    failure = f"Git's facts cannot be taken from {workspace.ref}"
    with jobs.done(caller, workspace, "run", asked, failure, _GIT_S + 5) as job:
        said = b"".join(output.whole(job)).decode(errors="backslashreplace")
    try:
        if job.exit_code or job.size > limits.OUTPUT_HEAD_BYTES:
            raise ValueError
        return _read(said, workspace, run)
    except ValueError:
        why = " ".join(said.rpartition(_PART)[2].replace("\0", " ").split())[-300:].rstrip(".")
        raise Refused(
            f"{failure}: {why or 'its answer cannot be read'}. Name the repository's folder, as in "
            f"{workspace.ref}:shop, or leave workspace out."
        ) from None


def _read(said: str, workspace: Workspace, run: Run) -> Snapshot:
    about, untracked, unmerged, uncommitted, worked_on, tree, _ = said.split(_PART)
    head, base, branch, origin, root, base_time, lacks, own_id, top = about.removesuffix("\n").split("\n", 8)
    if "\0" in about or not all(git.is_object(name) for name in (tree, *filter(None, (head, base, root)))):
        raise ValueError
    blobs = {path: now for path, _, now in git.read_diff(uncommitted)}
    changed = {path: then for path, then, _ in git.read_diff(worked_on)}
    folder = top.removeprefix(workspace.facts.get("folder", "/workspace")).strip("/")
    checkout = Checkout(
        tuple(f"{kind}:{mark[:100]}" for kind, mark in (("id", own_id), ("root", root)) if mark),
        (*([f"remote:{address}"] if (address := git.address(origin)) else []), UNSEEN_ORIGIN),
        GitFacts(branch or None, head or None, tuple(blobs)[: git.MOST_CHANGED_FILES], len(blobs)),
        machine=workspace.runner.ref,
        worktree=f"{workspace.ref}:{folder}".rstrip(":"),
        workspace=workspace.ref,
    )
    # Work may have been pushed from another workspace before this one was cloned.
    is_later = bool(base_time) and int(base_time) > run.began_at.timestamp()
    began: dict[str, Any] = {"head": base or None, "files": {}, "follows": (run.base or {}).get("follows")}
    began["may_have_changed"] = is_later or run.began_at < run.started_at
    conflicts = tuple(filter(None, unmerged.split("\0")))
    evidence = Evidence(run.pk, head or None, tree, blobs, conflicts, changed, has_earlier_work=not lacks)
    return Snapshot(checkout, evidence, top, frozenset(untracked.split("\0")), began)
