"""Whether a process that the store names has ended, as the caller sees its machine."""

from afterchat.local import git, worktrees
from afterchat.system import liveness
from afterchat.warm.sides import in_callers_process


@in_callers_process
def has_ended(process: str, machine: str = "", worktree: str = "", worktree_id: str = "") -> bool:
    """With its machine and its worktree, that can be told of one from before this machine last started, too."""
    is_ours = machine == git.machine() and worktrees.is_here(worktree, worktree_id)
    return liveness.has_ended(process, is_of_this_machine=is_ours)
