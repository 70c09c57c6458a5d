"""Keeping tokens and private keys out of the store. A write that has one is refused before it begins."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel

from afterchat.content import leaks, variables
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, SecretFound
from afterchat.messages import Arg, Message, PerFace, joined, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.base import Args
from afterchat.schemas.commits import IndexCommits
from afterchat.schemas.files import CreateFile, NewFile
from afterchat.schemas.notifications import AddChannel
from afterchat.schemas.projects import UpdateProject
from afterchat.schemas.records import UpdateRecord

# These are encrypted, hashed, removed from a text or passed on to a workspace. None is stored as it is.
_NOT_STORED = {"secret", "secret_base64", "password", "token", "old_text", "untag", "drop_rule", "files"}
# An import gives these for each record. They are digests, which would load the scanner for nothing.
_DIGESTS = {"version", "marks"}
MOST_NAMED = 5
_REMEDY = say(
    "Leave the secret out, or name the variable that holds it. {}.",
    PerFace("A person can keep it with `afterchat credential add`", web="You can keep it under Settings, Credentials"),
)
FOR_A_FILE = Message(
    PerFace(_REMEDY, web="Take the secret out of the file. You can keep it under Settings, Credentials.")
)
_FOR_A_COMMAND = "Use a variable in its place, such as $TOKEN: the command gets the environment of whoever finishes."


def check(caller: Caller, args: Args) -> None:
    """Refuse arguments that would store a secret. A file's bytes are checked once they have arrived."""
    if isinstance(args, IndexCommits):
        return  # Git has the messages already, so they are masked and not refused.
    if isinstance(args, AddChannel):
        return  # All of it is encrypted.
    found: dict[bytes, tuple[str, bytes, leaks.Leak]] = {}
    for name, text in texts(args):
        data = text.encode(errors="replace")
        for leak in leaks.find(data) or _passwords(name, text):
            found.setdefault(data[leak.start : leak.end], (name, data, leak))
    if not found:
        return
    may = rights(caller)
    if is_overruled(may):
        return
    # One that a person has let in must not stop others from editing the rest.
    stored = stored_text(may, args).encode()
    new = (one for secret, one in found.items() if secret not in stored)
    places = [_place(*one) for one in islice(new, MOST_NAMED + 1)]
    if places:
        is_command = any(name == "verify" for name, _, _ in found.values())
        raise refusal(may, places, _FOR_A_COMMAND if is_command else _REMEDY)


def _passwords(name: str, text: str) -> list[leaks.Leak]:
    # In a command, a variable's name or a URL tells that a value is a password.
    if name != "verify":
        return []
    return [
        leaks.Leak("a password", len(text[:start].encode()), len(text[:end].encode()))
        for start, end in variables.assigned_spans(text)
    ]


def is_overruled(may: Rights) -> bool:
    return may.caller.allows_secrets and may.is_person


def refusal(may: Rights, places: list[str], remedy: str) -> SecretFound:
    """Make the error, which never quotes the secret."""
    named = places[:MOST_NAMED]
    if len(places) > MOST_NAMED:
        named.append("and there are more")
    who = "pass --not-a-secret" if may.is_person else "ask your person to save it"
    # A page has a button for it.
    otherwise = PerFace(f" If it is not a secret, {who}.", web="")
    return SecretFound(say("Nothing was saved: {}. {}{}", joined("; ", named), remedy, otherwise))


def _place(name: str, data: bytes, leak: leaks.Leak) -> str:
    place = say("{} has what looks like a secret ({})", Arg(name), leak.kind)
    if b"\n" not in data:
        return place
    return say("line {} of {}", data.count(b"\n", 0, leak.start) + 1, place)


def texts(args: BaseModel) -> Iterator[tuple[str, str]]:
    """Each text that the arguments would store, with its argument's name."""
    names = NewFile.model_fields if isinstance(args, CreateFile) else type(args).model_fields
    for name in names:
        if name not in _NOT_STORED and name not in _DIGESTS and (value := getattr(args, name)):
            yield from _strings(name, value)


def _strings(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, BaseModel):
        yield from ((f"{name}.{inner}", text) for inner, text in texts(value))
    elif isinstance(value, dict):
        # Some tokens are known only by the name that stands before them.
        yield from ((name, f"{key}={item}") for key, item in value.items())
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(name, item)


def stored_text(may: Rights, args: Args) -> str:
    with suppress(AfterchatError):
        if isinstance(args, UpdateRecord):
            return lookup.record(may, args.ref).written()
        if isinstance(args, UpdateProject):
            project = lookup.project(may, args.key)
            return f"{project.description}\n{project.verify}\n{project.setup}"
    return ""
