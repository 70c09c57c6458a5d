"""The knowledge graph of the MCP reference memory server: entities and relations, one a line."""

from collections.abc import Iterable
from typing import Any

from afterchat.domain.vocabulary import quoted
from afterchat.formats.assembly import assemble
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, Wish, kind_named
from afterchat.formats.json_document import field
from afterchat.formats.options import Options
from afterchat.schemas.imports import Remark


def _type(value: object) -> str:
    """The server's file says it of each line, and its tools' answers do not."""
    if (stated := str(field(value, "type")).lower()) in ("entity", "relation"):
        return stated
    return "entity" if field(value, "entitytype") else "relation" if field(value, "relationtype") else ""


def recognises(value: object) -> bool:
    return bool(_type(value) and (field(value, "name") or field(value, "from")))


def read(values: Iterable[tuple[int, dict[str, Any]]], options: Options) -> Backlog:
    backlog = Backlog("mcp-memory")
    entities: dict[str, Draft] = {}
    observed: dict[str, dict[str, None]] = {}
    relations = []
    for line, value in values:
        draft, kind = Draft(line, value.items()), _type(value)
        draft.drop("type")
        if kind == "relation":
            relations.append(draft)
            continue
        if not kind or not (name := draft.plain(draft.rest.get("name"))):
            backlog.skipped.append(draft.remark("it has no name" if kind else "it is neither an entity nor a relation"))
            continue
        draft.set_id(name)
        given = draft.rest.pop("observations", [])
        observed.setdefault(name, {}).update(
            dict.fromkeys(map(draft.plain, given if isinstance(given, list) else [given]))
        )
        if (first := entities.setdefault(name, draft)) is not draft:
            _merge(first, draft)
            reason = f"line {first.number} has the same name, and that note holds the observations of both"
            backlog.skipped.append(draft.remark(reason))
    for name, draft in entities.items():
        _entity(draft, list(filter(None, observed[name])), options)
    _relate(relations, entities, backlog)
    return assemble(
        backlog, "the memory server", list(entities.values()), options, lambda _: lambda _, n: entities.get(n)
    )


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
    """A link has no type and no direction, so the text keeps both."""
    joined: dict[frozenset[str], int] = {}
    told: dict[str, dict[str, None]] = {}
    for relation in relations:
        start, end, verb = (relation.pick(name) for name in ("from", "to", "relationtype"))
        if holder := next((name for name in (start, end) if name in entities), None):
            more = ", ".join(
                f"{relation.labels[name]}: {relation.plain(v)}" for name, v in sorted(relation.rest.items())
            )
            told.setdefault(holder, {})[f"- {start} {verb or 'relates to'} {end}" + f" ({more})" * bool(more)] = None
        if missing := [name for name in (start, end) if name not in entities]:
            why_not = f"no entity is named {quoted(missing[0])}"
        elif start == end:
            why_not = "it leads to itself"
        elif earlier := joined.get(pair := frozenset((start, end))):
            why_not = f"line {earlier} links the same two"
        else:
            joined[pair] = relation.number
            entities[start].wishes.append(Wish("related", end, relation.number))
            continue
        reason = f"its relation ({verb[:80]} {end[:200]}) makes no link: {why_not}"
        backlog.skipped.append(Remark(line=relation.number, id=start[:200] or None, reason=reason))
    for name, lines in told.items():
        entities[name].parts.append("\n".join(["Relations:", *lines]))
