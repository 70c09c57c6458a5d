"""People, agents and their tokens, and what an undo does."""

from datetime import UTC, datetime

from afterchat.domain.caller import OWNER
from afterchat.domain.times import age
from afterchat.domain.vocabulary import ROLES
from afterchat.messages import worded
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.agents import AgentOut, Agents, Enlisted, Issued, NewAgent, TokenOut
from afterchat.schemas.people import Invited, OfferOut, Offers, UserOut, Users
from afterchat.schemas.undo import Undone
from afterchat.text.plurals import counted


@text_form
def agent(found: AgentOut) -> str:
    name = found.name if found.person == OWNER else f"{found.name} (of {found.person})"
    if found.revoked:
        return f"{name}: revoked"
    line = f"{name}: {rights(found)}"
    if isinstance(found, NewAgent):
        until = _until(found.key.expires_at if found.key else None)
        return f"{line}\nIts token, shown only this once{until}:\n{found.token}"
    if found.key:
        return f"{line}; {key(found.key)}"
    by_folder = ". A local client of this name also writes to its folder's project, if started without --agent."
    return f"{line}; no token{'' if found.write else by_folder}"


def rights(found: AgentOut) -> str:
    everything = "everything" if found.person == OWNER else f"all that {found.person} reads"
    reads = everything if found.reads_all else ", ".join(dict.fromkeys([*found.read, "GLOBAL"]))
    if found.reads_all and found.read:
        reads += f" (and {', '.join(found.read)} by name)"
    parts = [f"writes to {', '.join(found.write) or 'no project'}", f"reads {reads}"]
    if found.exec:
        parts.append("runs commands")
    if found.dispatch:
        parts.append("its tasks are dispatched without a release")
    if found.credentials:
        parts.append(f"may bind {', '.join(found.credentials)}")
    if found.runners:
        parts.append(f"may use the runners {', '.join(found.runners)}")
    lacks_exec = (found.runners or found.credentials) and not found.exec
    return "; ".join(parts) + (" (once it is granted --exec)" if lacks_exec else "")


def key(found: TokenOut) -> str:
    what = f"the app {lines.clip(found.app, 80)!r}" if found.app else "token"
    used = f"last used {age(found.last_used_at)}" if found.last_used_at else "never used"
    if found.is_signed_out:
        return f"{what} {used}, and signed out. Connect it again from the app"
    if not found.expires_at:
        return f"{what} {used}"
    ends = "expired" if found.expires_at < datetime.now(UTC) else "expires"
    return f"{what} {used}, {ends} {lines.when(found.expires_at)}"


def _until(expires_at: datetime | None) -> str:
    return f", and good until {lines.when(expires_at)}" if expires_at else ""


@text_form
def issued(result: Issued) -> str:
    if not result.token:
        return f"{result.name}'s token no longer works." if result.replaced else f"{result.name} has no token."
    earlier = "The earlier token no longer works. " if result.replaced else ""
    return f"{earlier}{result.name}'s token, shown only this once{_until(result.expires_at)}:\n{result.token}"


@text_form
def user(found: UserOut) -> str:
    if found.revoked:
        return f"{found.name}: revoked"
    line = f"{found.name}: {roles(found)}"
    if found.has_password is not None:
        line += f"; signed in {age(found.last_signed_in_at)}" if found.last_signed_in_at else "; never signed in"
    if found.key:
        line += f"; {key(found.key)}"
    if isinstance(found, Invited):
        return f"{line}\nThis link signs {found.name} in once, until {lines.when(found.expires_at)}:\n{found.link}"
    return line


def roles(found: UserOut) -> str:
    if found.is_owner:
        return "every right in every project"
    held = {role: [project for project, its in found.roles.items() if its == role] for role in reversed(ROLES)}
    named = "; ".join(f"{role} of {', '.join(projects)}" for role, projects in held.items() if projects)
    parts = [named or "no role yet"]
    parts += [f"offered {role} of {project}, not yet accepted" for project, role in found.offered.items()]
    if found.exec:
        parts.append("runs commands")
    return "; ".join(parts)


@text_form
def offers(result: Offers) -> str:
    if not result.offers:
        return "You have no offers to accept."
    rows = [f"{one.project}: {one.role}, from {one.offered_by}, {age(one.created_at)}" for one in result.offers]
    return "\n".join([*rows, "`afterchat user accept KEY` lets a project's notes reach your agents' briefings."])


@text_form
def answered(offer: OfferOut) -> str:
    return f"You have {offer.state} the role of {offer.role} in {offer.project}."


@text_form
def undone(result: Undone) -> str:
    whose = f"{result.agent}'s changes since {lines.when(result.since)}"
    changed = sum(bool(record.reversed) for record in result.records)
    records = counted(changed, "record")
    if left := len(result.records) - changed:
        records += f", and {'left' if result.applied else 'leave'} {left}"
    verb = "Reversed" if result.applied else "This would reverse"
    text = [f"{verb} {whose} in {records}:" if changed else f"Nothing of {whose} is left to reverse."]
    for record in result.records:
        text.append(f"{record.ref} {lines.clip(record.title, 80)}")
        text += [f"  {'done:' if result.applied else '-'} {words}" for words in record.reversed]
        text += [f"  stays: {worded(words)}" for words in record.kept]
    return "\n".join([*text, *result.notices])


@text_form
def agents(result: Agents) -> str:
    return "\n".join(map(agent, result.agents)) or "No agents yet. `afterchat agent add` adds one."


@text_form
def enlisted(result: Enlisted) -> str:
    return result.agent


@text_form
def users(result: Users) -> str:
    return "\n".join(map(user, result.users))
