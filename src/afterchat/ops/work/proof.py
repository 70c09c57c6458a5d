"""What the verify command's run proves, and what limits that."""

from collections.abc import Iterator

from afterchat.content.masking import masked, shown_command
from afterchat.domain.caller import Caller
from afterchat.domain.evidence import Evidence, Verification
from afterchat.domain.vocabulary import Proof
from afterchat.ops.core import consent
from afterchat.ops.core.access import Rights
from afterchat.ops.records import claims, deliveries
from afterchat.ops.work.checks import fails, named, passes, unchecked
from afterchat.ops.work.product import Product
from afterchat.schemas.work import Check
from afterchat.store.models import Record


def checks(may: Rights, task: Record, evidence: Evidence | None) -> Iterator[Check]:
    project = task.project
    ran = evidence and evidence.verification
    # A command that an agent chose for itself may add to the proof, but cannot be it.
    has_proof = project.verify or (ran and may.administers(project.key) and may.caller.consent)
    if project.verify and not (ran and project.verify in ran.commands):
        how = f"Run `afterchat finish` in a checkout of {project.key} (`afterchat init {project.key}` binds one)"
        command = shown_command(project.verify)
        yield fails("verify", f"`{command}` was not run here. {how}, or finish with outcome partial.")
    elif project.require_proof and not has_proof:
        fix = f"`afterchat project set {project.key} --verify CMD`"
        yield fails("verify", f"{project.key} requires proof, but has no verify command. An admin can set one: {fix}.")
    elif ran:
        yield _exit(ran, may.caller)
        if ran.changed:
            touched = f"the verify command changed {named(ran.changed)}, or they were edited while it ran"
            yield fails("verify_clean", f"{touched}. Keep or undo those changes, and finish again.")
        else:
            yield passes("verify_clean", "it changed no tracked file")
        yield from _doubts(ran)
    else:
        yield unchecked("verify", "there is no verify command, so the work is unverified")


def _exit(ran: Verification, caller: Caller) -> Check:
    took = f"{ran.duration_ms / 1000:.1f} s"
    output = f" The output is {ran.output}." if ran.output else ""
    if ran.exit_code == 0:
        commands = " and ".join(f"`{shown_command(one)}`" for one in ran.commands)
        return passes("verify", f"{commands} exited 0 in {took}.{output}")
    ended = f"was stopped at its time limit, after {took}" if ran.timed_out else f"exited {ran.exit_code} in {took}"
    again = f"To reproduce, run it in {claims.place_of(caller)[1]}."
    ending = "".join(f"\n  > {line}" for line in masked(ran.last_lines, [], tokens=True).splitlines())
    return fails("verify", f"`{shown_command(ran.last_command)}` {ended}. {again}{output}{ending}")


def _doubts(ran: Verification) -> Iterator[Check]:
    changed = f"the check itself was changed, in {named(ran.check_changes)}"
    if is_check_changed(ran):
        old = "cannot be run" if ran.old_exit_code is None else f"exits {ran.old_exit_code}"
        yield unchecked("same_check", f"{changed}. The original check {old}, so that change needs a review.")
    elif ran.check_changes:
        yield passes("same_check", f"{changed}, and the work also passes the original check")
    if ran.edited_tests:
        yield passes("tests", f"none was removed, and lines were rewritten in {named(ran.edited_tests)}")
    if ran.ignored:
        hidden = f"git ignores {named(ran.ignored)}, so the command saw files that no clone will have"
        yield unchecked("ignored", f"{hidden}. If they are part of the work, commit them.")


def is_check_changed(ran: Verification | None) -> bool:
    """Whether the work has changed the check, and is not known to pass it as it was."""
    return bool(ran and ran.check_changes and ran.old_exit_code != 0)


def of_a_finish(
    may: Rights, task: Record, evidence: Evidence | None, product: Product | None
) -> tuple[Proof, list[str]]:
    """Give the word for an accepted finish, and what it names. With no product, the outcome is no_change."""
    if not product:
        return "no_change", []
    if product.is_records:
        return "no_code", [*product.subtasks, *product.records]
    ran = evidence and evidence.verification
    if not (evidence and ran):
        return "unverified", []
    # A command that an agent chose for itself is recorded, and is no proof.
    if not (task.project.verify or consent.own_verify_is_proof(may, task.project_id)):
        return "unverified", []
    if is_check_changed(ran):
        return "check_changed", list(ran.check_changes)
    # Of a subtask that was closed by hand, nothing says that this checkout has its code.
    if evidence.lacks or product.same_as or not (product.files or deliveries.below([task.pk]).exists()):
        return "unverified", []
    return "uncommitted" if evidence.files or ran.ignored else "verified", list(ran.ignored)
