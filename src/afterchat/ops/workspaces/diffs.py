"""The diff of the work that is finished in a workspace."""

from contextlib import suppress
from pathlib import Path

from afterchat.content import masking, patches
from afterchat.content.git import GONE
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.diffs import Diff
from afterchat.errors import AfterchatError
from afterchat.ops.workspaces import jobs, output
from afterchat.ops.workspaces.snapshot import Snapshot
from afterchat.schemas.runners import Asked
from afterchat.store.models import Run, Workspace

_GIT_S = 3


def take(caller: Caller, workspace: Workspace, run: Run, now: Snapshot) -> Diff | None:
    """Give the diff with its secrets masked, or None if it cannot be had. That is no reason to refuse a finish."""
    work, changed = now.evidence.work, now.evidence.changed
    # What was merged in since the work was sent back could not be told from the work.
    if not work or Run.objects.filter(task=run.task_id, began_at=run.began_at).exclude(sent_back="").exists():
        return None
    paths = sorted(changed)[: limits.DIFF_FILES]
    before = "".join(f"{changed[path]}\t{path}\0" for path in paths if changed[path] not in (GONE, "submodule"))
    variables = {
        "BEFORE_BYTES": str(len(before.encode())),
        "BASE": now.base.get("head") or "",
        "FORK": (work.fork != work.head and work.fork) or "",
        "LARGE": str(limits.DIFF_FILE_BYTES),
        "OPTIONS": " ".join(patches.OPTIONS),
    }
    script = Path(__file__).with_suffix(".sh").read_text()
    text = before + "".join(f"{path}\0" for path in paths)
    with suppress(AfterchatError, ValueError):
        asked = Asked(
            command=script, cwd=now.top, env=variables, text=text, timeout_s=_GIT_S, close_stdin=True, is_masked=False
        )
        with jobs.done(caller, workspace, "run", asked, "The diff cannot be taken", _GIT_S + 1) as job:
            printed = b"".join(output.whole(job))
        if not job.exit_code and job.size <= limits.OUTPUT_HEAD_BYTES:
            secrets = jobs.secrets(workspace)
            files = patches.within_limit(patches.read(printed))
            hidden = (patches.masked(one, lambda text: masking.masked(text, secrets, tokens=True)) for one in files)
            return Diff(tuple(hidden), len(changed) - len(paths))
    return None
