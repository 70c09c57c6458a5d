"""The knowledge graph of the MCP reference memory server, in `memory.jsonl` or `memory.json`.

Each entity becomes a note, with its name as the old id and one line for each observation. Entities with the same name
are merged. `entityType` becomes the note's kind if it names one, and otherwise a tag. A relation becomes a link, and
its type and direction are kept in the text.
"""

from collections.abc import Iterable
from typing import Any

from afterchat.domain.vocabulary import quoted
from afterchat.formats.assembly import assemble
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, PendingLink, as_list, kind_named
from afterchat.formats.json_document import field
from afterchat.formats.options import Options


def _type(value: object) -> str:
    """Tell an entity from a relation. The server's file states that, and its tools' answers do not."""
    if (stated := str(field(value, "type")).lower()) in ("entity", "relation"):
        return stated
    return next((kind for kind in ("entity", "relation") if field(value, f"{kind}type")), "")


def recognises(value: object) -> bool:
    return bool(_type(value) and (field(value, "name") or field(value, "from")))


def read(values: Iterable[tuple[int, dict[str, Any]]], options: Options) -> Backlog:
    backlog = Backlog("mcp-memory")
    entities: dict[str, Draft] = {}
    observed: dict[str, list[str]] = {}
    relations = []
    for line, value in values:
        draft = Draft(line, value.items())
        kind = _type(value)
        draft.drop("type")
        if kind == "relation":
            relations.append(draft)
            continue
        if not kind or not (name := draft.peek("name")):
            backlog.skip(draft, "it has no name" if kind else "it is neither an entity nor a relation")
            continue
        draft.set_id(name)
        observed.setdefault(name, []).extend(map(draft.plain, as_list(draft.rest.pop("observations", []))))
        first = entities.setdefault(name, draft)
        if first is not draft:
            _merge(first, draft)
            backlog.skip(draft, f"line {first.number} has the same name, and that note holds the observations of both")
    for name, draft in entities.items():
        _entity(draft, list(filter(None, dict.fromkeys(observed[name]))), options)
    _relate(relations, entities, backlog)
    drafts = list(entities.values())
    return assemble(backlog, "the memory server", drafts, options, lambda _: lambda _, name: entities.get(name))


def _merge(first: Draft, other: Draft) -> None:
    for name, value in other.rest.items():
        if name == "createdat" and name in first.rest:
            first.rest[name] = min(first.rest[name], value, key=str)
        elif name != "name":
            first.keep(other.labels[name], value)


def _entity(draft: Draft, observations: list[str], options: Options) -> None:
    types = sorted(draft.many("entitytype"))
    draft.given = {"name": draft.id, "types": types, "observations": sorted(observations)}
    draft.set_title("name")
    draft.fields |= {"type": "note", "kind": kind_named(types[0] if types else "")}
    for word in types:
        draft.set_type_tag(word)
    draft.tags += draft.many("tags")
    draft.parts = ["\n".join("- " + observation.replace("\n", "\n  ") for observation in observations)]
    draft.marks = [options.location, observations[:1]]


def _relate(relations: list[Draft], entities: dict[str, Draft], backlog: Backlog) -> None:
    """Link the entities. A link has no type and no direction, so the text keeps both."""
    joined: dict[frozenset[str], int] = {}
    listed: dict[str, list[str]] = {}
    for relation in relations:
        start, end, verb = (relation.pick(name) for name in ("from", "to", "relationtype"))
        if holder := next((name for name in (start, end) if name in entities), None):
            line = f"- {start} {verb or 'relates to'} {end}"
            more = ", ".join(f"{relation.labels[name]}: {relation.peek(name)}" for name in sorted(relation.rest))
            listed.setdefault(holder, []).append(f"{line} ({more})" if more else line)
        pair = frozenset((start, end))
        if missing := [name for name in (start, end) if name not in entities]:
            why_not = f"no entity is named {quoted(missing[0])}"
        elif start == end:
            why_not = "it leads to itself"
        elif earlier := joined.get(pair):
            why_not = f"line {earlier} links the same two"
        else:
            joined[pair] = relation.number
            entities[start].pending_links.append(PendingLink("related", end, relation.number))
            continue
        reason = f"its relation ({verb[:80]} {end[:200]}) makes no link: {why_not}"
        backlog.skip_line(relation.number, reason, start[:200] or None)
    for name, lines in listed.items():
        entities[name].parts.append("\n".join(["Relations:", *dict.fromkeys(lines)]))
