"""Writing a text in the user's own editor."""

import tempfile
from typing import Any

import click

from afterchat.cli.base import ask, run
from afterchat.errors import AfterchatError, Refused
from afterchat.messages import say


def create(operation: str, arguments: dict[str, Any], field: str) -> None:
    _save(operation, arguments, field, _edit(arguments.get(field) or ""))


def update(operation: str, arguments: dict[str, Any], field: str) -> None:
    record = ask("get", {"refs": [arguments["ref"]]}).model_dump()["items"][0]
    written = _edit(arguments.get(field) or record.get(field, ""))
    cleared = [] if written.strip() else [field]
    revision = arguments.get("if_revision") or record.get("revision")
    _save(operation, {**arguments, "if_revision": revision, "clear": [*arguments["clear"], *cleared]}, field, written)


def _edit(text: str) -> str:
    written = click.edit(text, extension=".md", require_save=False) or ""
    # click ends the text with a newline for the editor's sake.
    return written if text.endswith("\n") else written.removesuffix("\n")


def _save(operation: str, arguments: dict[str, Any], field: str, written: str) -> None:
    try:
        run(operation, {**arguments, field: written})
    except AfterchatError as error:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="afterchat-", suffix=".md", delete=False
        ) as kept:
            kept.write(written)
        raise Refused(say("{}\nWhat you wrote is kept in {}", error, kept.name)) from None
