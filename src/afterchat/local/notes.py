"""Writing a note that names paths, in the caller's checkout."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from afterchat import catalog
from afterchat.errors import NotFound
from afterchat.local import code, files
from afterchat.local.context import Context
from afterchat.schemas.base import Out
from afterchat.schemas.notes import CreateNote, UpdateNote
from afterchat.schemas.reading import Got
from afterchat.schemas.records import Item, Saved


def call(context: Context, top: Path, name: str, arguments: dict[str, Any]) -> Out:
    # With these, a write says that the note is true of its code as that is now.
    vouching = ("paths",) if name == "create_note" else ("paths", "body", "old_text")
    if not any(map(arguments.get, vouching)):
        return context.send(context.caller, name, arguments)
    if arguments.get("paths"):
        arguments = files.with_scope_from_top(arguments, "paths", top=top)
    args = cast(CreateNote | UpdateNote, catalog.find(name).args.parse(arguments))
    paths = args.paths
    if not paths and isinstance(args, UpdateNote) and args.rewrites:
        with suppress(NotFound):
            note = cast(Got, context.store.call(context.caller, "get", {"refs": [args.ref]})).items[0]
            paths = note.code.paths if isinstance(note, Item) and note.code else []
    digests = code.digests(top, paths) if paths else {}
    saved = cast(Saved, context.send(replace(context.caller, code=digests), name, arguments))
    if saved.code and (empty := [path for path in args.paths if saved.code.digests.get(path) == code.NOTHING]):
        named = ", ".join(empty[:5])
        saved.notices.append(f"No file that git knows is at {named}. Paths count from the checkout's top.")
    return saved
