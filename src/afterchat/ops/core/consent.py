"""What counts as a person's judgement.

A command with no agent's name acts as the person, and a model with a shell can type one. So whatever the person can do
and an agent cannot, or that carries more weight under the person's name, takes their consent: the terminal,
--as-owner, a page of the web app, or their token at the API.

`Rights.require_person` decides, for all of it. What no agent may do at all (rights, approvals, overriding a check) asks
there directly, as does a write to GLOBAL. The rest is listed here: an agent may do it too, in its own name and within
its grants.
"""

from afterchat.ops.core.access import Rights
from afterchat.store.models import Record, Workspace


def _require_consent(may: Rights, deed: str) -> None:
    if may.is_person:
        may.require_person(deed)


def require_to_review(may: Rights, task: Record) -> None:
    _require_consent(may, f"give a person's verdict on {task.ref}")


def require_to_change_pinned(may: Rights) -> None:
    _require_consent(may, "change the pinned notes")


def require_to_use(may: Rights, workspace: Workspace) -> None:
    # An agent would need a grant for each credential in it, and for a runner that is its person's machine.
    if workspace.bound:
        _require_consent(may, "use a person's credentials in a workspace")
    if workspace.runner.person_id:
        _require_consent(may, "use a person's own machine")


def may_overrule(may: Rights, project: str, deed: str) -> bool:
    """Whether the caller may do what the project's checks forbid to others. Its admin may, with consent."""
    if not may.administers(project):
        return False
    _require_consent(may, deed)
    return True


def own_verify_is_proof(may: Rights, project: str) -> bool:
    """Whether a command that the caller chose proves the work, in a project that has no verify command."""
    return may_overrule(may, project, "have their own verify command count as proof")
