"""The YAML at the top of a Markdown file, which in real files is often not quite YAML."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from afterchat.domain import limits

# It makes every value a string, so a title that looks like a date or a number stays as it was typed.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MOST_DEPTH = 20
_OPENING = re.compile(r"\s*---[ \t\xa0]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t\xa0]*$\n?", re.M)
_KEY = re.compile(r"""^["']?(\w[^:\n"']{0,99})["']?:(?=\s|$)""", re.M)
_COMMENTS = re.compile(r"^[ \t]*#.*", re.M)


@dataclass
class Page:
    body: str
    # The number of lines above the body.
    offset: int = 0
    fields: list[tuple[str, Any]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def split(text: str) -> Page:
    """Split off the front matter. Each field is parsed alone, so that one that is not YAML spoils no other."""
    page = Page(text)
    at = 0
    # A tool that does not see the first block writes a second above it.
    while opening := _OPENING.match(text, at):
        if not (closing := _CLOSING.search(text, opening.end())):
            break
        block = text[opening.end() : closing.start()].replace("\xa0", " ")
        if closing.end() > limits.FRONT_MATTER_CHARS:
            page.faults.append("its front matter is over the limit of 64 KB, so it is kept as text")
            break
        keys = list(_KEY.finditer(block))
        # Prose between two rules is no front matter.
        if (_COMMENTS.sub("", block[: keys[0].start()]) if keys else block).strip():
            break
        earlier = dict(page.fields)
        for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(block)], strict=False):
            name = key[1].strip()
            value = _value(key[1], block[key.end() : end], page.faults)
            is_rival = earlier.get(name, value) != value and name.lower() not in ("tags", "aliases")
            page.fields.append((f"{name} (also)" if is_rival else name, value))
        at = closing.end()
    page.body = text[at:]
    page.offset = text.count("\n", 0, at)
    return page


def _value(name: str, source: str, faults: list[str]) -> Any:
    written = source.strip()
    # YAML would take a wiki link for nested lists, and what follows a # for a comment.
    if "\n" not in written and (written.startswith("[[") or ("#" in written and written[0] not in "\"'[{-")):
        is_commented = name.lower() not in ("title", "name", "description", "tags", "tag") and " # " in written
        return written.partition(" # ")[0] if is_commented else written
    try:
        if re.search(r"^[ \t]*- +(?:#|\[\[)", source, re.M):
            return _as_typed(written)
        document = f"value: {source}"
        if fault := _beyond_limits(document):
            faults.append(f"its field {name} {fault}, so it is kept as it was typed")
            return written
        value = yaml.load(document, _LOADER)["value"]
    except (yaml.YAMLError, ValueError):
        return _as_typed(written)
    return None if written in ("null", "~") else value


def _beyond_limits(document: str) -> str | None:
    depth = 0
    for event in yaml.parse(document, _LOADER):
        if isinstance(event, yaml.AliasEvent):
            return "uses a YAML alias, which is not expanded"
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MOST_DEPTH:
            return f"is nested over {_MOST_DEPTH} deep"
    return None


def _as_typed(written: str) -> str | list[str]:
    lines = [line.strip() for line in written.split("\n") if line.strip()]
    if all(line.startswith("- ") for line in lines):
        return [line[2:].strip(" \"'") for line in lines]
    if re.fullmatch(r"\[[^\[\]]*\]", written):
        return [item.strip(" \"'\n") for item in written[1:-1].split(",")]
    return written
