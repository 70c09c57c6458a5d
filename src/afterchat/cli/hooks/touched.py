"""The files that a client's tool has read or edited."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

_MOST_FILES = 50
_FILE_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
# Each holds paths, or edits that each have one.
_LIST_KEYS = ("files", "paths", "include", "replacements", "edits")
_PATCH_KEYS = ("command", "cmd", "input", "patch", "patchText")
_PATCH_LINES = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
# The path that an MCP server's tool takes may be anything.
_OF_A_SERVER = ("mcp_", "mcp:", "afterchat")


def files(tool: str, said: dict[str, Any]) -> list[Path]:
    """Give their absolute paths. The current folder must be the chat's."""
    given = said.get("tool_input") or said.get("toolInput")
    if tool.lower().startswith(_OF_A_SERVER):
        return []
    if isinstance(given, str):
        given = _parsed(given)
    if not isinstance(given, dict):
        return []
    folders = (given.get(key) for key in ("workdir", "cwd", "dir_path", "working_directory"))
    folder = Path(next((one for one in folders if one and isinstance(one, str)), ""))
    found: dict[Path, None] = {}
    for name in islice(_named(given, folder), _MOST_FILES):
        with suppress(OSError, ValueError, RuntimeError):
            file = Path(os.path.realpath(folder / name))
            if not file.is_dir():
                found[file] = None
    return list(found)


def _parsed(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return {"input": text}


def _named(given: dict[str, Any], folder: Path) -> Iterator[str | Path]:
    lists = [value for key in _LIST_KEYS if isinstance(value := given.get(key), list)]
    for one in (given, *(item for items in lists for item in items)):
        names = [one.get(key) for key in _FILE_KEYS] if isinstance(one, dict) else [one]
        yield from (name for name in names if name and isinstance(name, str))
    for key in _PATCH_KEYS:
        value = given.get(key)
        words = [str(word) for word in value] if isinstance(value, list) else [value] if isinstance(value, str) else []
        if patches := [word for word in words if "*** Begin Patch" in word]:
            yield from _patched("\n".join(patches))
        elif words and key in ("command", "cmd"):
            from afterchat.cli.hooks import shell_files

            yield from shell_files.of(words if isinstance(value, list) else words[0], folder.absolute())


def _patched(patch: str) -> Iterator[str]:
    for line in patch.splitlines():
        if line.startswith(_PATCH_LINES):
            yield line.partition(": ")[2].strip()
