"""Finding a background process that still writes to a workspace's checkout."""

from pathlib import Path
from typing import NamedTuple

from afterchat.domain.caller import Caller
from afterchat.ops.workspaces import jobs, output
from afterchat.schemas.runners import Asked
from afterchat.store.models import Workspace

_LOOK_S = 5


class Writer(NamedTuple):
    pid: str
    path: str


def find_writer(caller: Caller, workspace: Workspace) -> Writer | None:
    """Find one that has a file open which git does not ignore. Without /proc, as on macOS, it finds none."""
    script = Path(__file__).with_suffix(".sh").read_text()
    asked = Asked(command=script, timeout_s=_LOOK_S, close_stdin=True)
    failure = f"Nothing was done, as the processes of {workspace.ref} cannot be listed"
    with jobs.done(caller, workspace, "run", asked, failure, _LOOK_S + 1) as job:
        printed = b"".join(output.whole(job)).decode(errors="replace")
    pid, _, path = printed.partition(" ")
    return Writer(pid, path) if pid.isdigit() else None
