"""The calls that change a workspace's files. Each first makes sure that the right task is checked out."""

import time

from afterchat.domain.caller import Caller
from afterchat.ops.core import consent
from afterchat.ops.core.access import rights
from afterchat.ops.work import switching
from afterchat.ops.workspaces import commands, files, finding, jobs
from afterchat.schemas.workspaces import CommandOut, Exec, WriteWorkspaceFile, Written


def exec(caller: Caller, args: Exec) -> CommandOut:
    """Run a command in a workspace with `bash -c`, and wait up to `wait_s` for it to end.

    The answer has a ref such as `WS-2.5`, which `exec_control` takes. Standard output and standard error are one
    stream. Binary output is not shown, but `create_file` can save it. A background process's output is dropped once its
    command ends, so redirect it to a file. A retry with the same `Idempotency-Key` returns the same command in its
    current state.

    A task's workspace follows its creator to the next task that they claim. Before the first command, write or finish,
    it saves the earlier task's unpushed work as a bundle, checks out the new task's branch and runs the setup command.
    Ignored files and background processes stay. If the call could be for either task, it is refused until you pass
    `task`. The switch is refused while a command runs, or a process has a file open for writing that git does not
    ignore.

    The command's `state` is one of:

    - `held` or `refused`: it waits for a person's approval, or was not allowed to run.
    - `queued` or `running`: it has not ended.
    - `exited`, `timed_out` or `cancelled`: it has ended. A signal shows as exit code 128 plus its number.
    - `failed`: it could not start, or printed too much.
    - `lost`: its runner stopped, or the workspace's processes were ended. It is never run again. The files stay, though
      a container keeps only `/workspace` and the home folder.
    """
    deadline = time.monotonic() + args.wait_s
    may = rights(caller)
    workspace = finding.workspace(may, args.workspace)
    consent.require_to_use(may, workspace)
    is_repeat = jobs.repeated(caller, workspace, "run")
    notices = [] if is_repeat else switching.follow(may, workspace, args.task)
    result = commands.run(caller, workspace, args, deadline)
    result.notices[:0] = notices
    return result


def write_workspace_file(caller: Caller, args: WriteWorkspaceFile) -> Written:
    """Write a text or a stored file into a workspace, or replace a passage in one of its files.

    An edit keeps the file's line endings, encoding, mode and masked secrets, and returns the changed lines. It is
    refused while a process has the file open for writing.
    """
    may = rights(caller)
    workspace = finding.workspace(may, args.workspace)
    consent.require_to_use(may, workspace)
    is_repeat = jobs.repeated(caller, workspace, "edit")
    notices = [] if is_repeat else switching.follow(may, workspace, args.task)
    result = files.write(may, workspace, args)
    result.notices = notices
    return result
