"""Keeping a restore from bringing back what was revoked or purged after its copy was made."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import some_of
from afterchat.ops.copies import on_disk, purging, revocations, sign_ins
from afterchat.ops.core import channels
from afterchat.ops.indexing import commit_repair
from afterchat.ops.records import erasing
from afterchat.store import engine, latest_rights
from afterchat.store.latest_rights import LatestRights, Purge
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Channel, CommitIndex, Head, Project

# An app's tokens are replaced about so often.
_MOVE_TAKES = timedelta(hours=1)
_KEPT_IN_A_MOVE = ("access", "refresh", "offer")
_MOST_NAMED = 30


@dataclass
class SinceTheCopy:
    """What this machine knows of the time after the copy."""

    latest: LatestRights | None
    purges: list[Purge] = field(default_factory=list)
    # By project, the commits whose messages were purged.
    purged_commits: dict[str, list[str]] = field(default_factory=dict)
    # None unless the store that is replaced is the copy's own, and can be read.
    signed_in: sign_ins.Known | None = None
    is_damaged: bool = False
    is_a_move: bool = False
    # Whether `latest` lay beside the copy, and so is only as recent as that folder.
    may_be_behind: bool = False


def gather(copy: on_disk.Reader, *, is_damaged: bool) -> SinceTheCopy:
    """Gather what is known of the time after the copy. Call it in the transaction, before tables are dropped."""
    head = Head.objects.get()
    manifest = copy.manifest
    present = latest_rights.catch_up() if head.number else None
    known = SinceTheCopy(latest_rights.saved(manifest.store), is_damaged=is_damaged)
    if present and present.store == manifest.store:
        known.latest = present
        known.signed_in = sign_ins.live()
    elif not known.latest:
        known.latest = latest_rights.saved(manifest.store, copy.path.parent)
        known.may_be_behind = known.latest is not None
    # Another store may have merged the same records, and purged them.
    for source in filter(None, (present, known.latest)):
        known.purges += source.purges.values()
    known.purged_commits = dict(CommitIndex.objects.values_list("project", "purged"))
    is_fresh = abs(timezone.now() - manifest.created_at) < _MOVE_TAKES
    known.is_a_move = is_fresh and not (present or engine.is_sqlite())
    return known


def apply(caller: Caller, copy: on_disk.Reader, known: SinceTheCopy, *, revoke_all: bool) -> list[str]:
    """Purge and revoke again, in the same transaction, once the copy is loaded. Returns what to tell the user."""
    notices = []
    with latest_rights.paused(), writing(caller) as write:
        if refs := purging.refs_to_erase(copy, known.purges):
            notices.append(f"Purged since the copy was made, and so purged again: {some_of(refs, _MOST_NAMED)}.")
            erasing.erase(caller, *refs)
        for project, hashes in known.purged_commits.items():
            if hashes and Project.objects.filter(key=project).exists():
                commit_repair.erase(project, hashes)
        if known.latest:
            notices += _revoke_again(write, known.latest, known)
        notices += _drop_commands(write)
        if known.may_be_behind:
            notices.append(f"Repeat any revocation or purge that is later than the files in {copy.path.parent}.")
        if revoke_all or (known.is_damaged and not known.latest):
            notices += _revoke_all(write, is_asked=revoke_all)
        elif not known.latest:
            notices.append(
                "There is no earlier state of this store here to compare it with, so its rights, tokens and passwords "
                f"are those of {copy.manifest.created_at:%Y-%m-%d %H:%M} UTC. Repeat any revocation or purge since "
                "then. If you do not know of them all, restore it again with --revoke-all."
            )
    if known.latest and not revoke_all:
        # The last word stays what it was, so that restoring a later copy after this one loses nothing.
        head = Head.objects.get()
        latest_rights.save(known.latest.model_copy(update={"number": head.number, "hash": head.hash}))
    else:
        latest_rights.catch_up()
    return notices


def _drop_commands(write: Write) -> list[str]:
    """A copy may come from anywhere, and nobody can read what its commands would run on this machine."""
    commands = list(Channel.objects.filter(is_command=True))
    for channel in commands:
        channels.erase(write, channel)
    if not commands:
        return []
    return ["A command for notifications is never restored. Add it again with `afterchat notify add --command CMD`."]


def _revoke_all(write: Write, *, is_asked: bool) -> list[str]:
    revocations.limit_to(write, revocations.nothing_for_anyone())
    sign_ins.end_all_but({})
    done = (
        "Every other person, agent, runner, credential, channel, token and password is revoked. "
        "`afterchat user link` signs you in, and `afterchat agent add` and `afterchat user add` bring names back."
    )
    if is_asked:
        return [done]
    return [
        f"Nothing here says what was revoked or purged after this copy was made. {done} If you know that nothing "
        "was, restore it into an empty data folder, which keeps its rights as they are."
    ]


def _revoke_again(write: Write, latest: LatestRights, known: SinceTheCopy) -> list[str]:
    notices = []
    if taken := revocations.limit_to(write, revocations.since_the_copy(latest)):
        notices.append(
            f"Revoked or replaced since the copy was made, and so not restored: {some_of(taken, _MOST_NAMED)}. "
            "Issue again what is still needed, with `afterchat agent token NAME` or `afterchat user link NAME`."
        )
    signed_in = known.signed_in
    if signed_in is None:
        kept = _KEPT_IN_A_MOVE if known.is_a_move else ()
        signed_in = {kind: rows for kind, rows in sign_ins.live().items() if kind in kept}
    ended = sign_ins.end_all_but(signed_in)
    if ended & {"session", "link"} and known.signed_in is None:
        notices.append("People must sign in again, with their password or a new link.")
    if "refresh" in ended:
        notices.append("Apps whose tokens may have been replaced since must be connected again.")
    if "offer" in ended and known.signed_in is None:
        notices.append("Roles that were waiting to be accepted must be offered again.")
    return notices
