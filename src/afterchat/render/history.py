from afterchat.render import lines
from afterchat.render.lists import go_on
from afterchat.schemas.history import EventOut, Events, Validation
from afterchat.schemas.limits import in_words


def events(result: Events, room: int | None) -> str:
    if not result.events:
        return "No events match."
    rows = [line(event) for event in result.events]
    first = len(rows) - lines.fitting(rows[::-1], room)
    text = [f"{lines.count(len(rows) - first, 'event')}, oldest first ({zone(result)}):", *rows[first:]]
    if earlier := result.earlier + first:
        text.append(f"{earlier:,} earlier. {go_on(str(result.events[first].number), room)}")
    return "\n".join(text)


def zone(result: Events) -> str:
    return f"times are UTC{result.events[-1].time.astimezone():%z}"


def line(event: EventOut) -> str:
    words = f" {lines.clip(event.words, 100)!r}" if event.words and event.words != event.ref else ""
    aside = f" ({detail})" if (detail := details(event)) else ""
    return f"#{event.number} {lines.when(event.time)} {event.actor} {event.kind} {subject(event)}{words}{aside}"


def subject(event: EventOut) -> str:
    entry = f".{event.facts['entry']}" if "entry" in event.facts else ""
    return str(event.facts.get("agent") or event.ref + entry)


def details(event: EventOut) -> str:
    facts = event.facts
    changed = [name for name in facts.get("fields", ()) if name not in facts]
    parts = [
        f"status {facts['status']}" if "status" in facts else facts.get("kind"),
        f"changed {', '.join(changed)}" if changed else None,
        f"revision {facts['revision']}" if facts.get("revision", 1) > 1 else None,
        f"back to revision {facts['reverted_to']}" if "reverted_to" in facts else None,
        event.target and f"{facts.get('relation', 'from' if event.kind == 'moved' else 'beside')} {event.target}",
        f"member {facts['member']}" if "member" in facts else None,
        facts.get("range"),
        f"{in_words(facts['size'])} from {facts['source']}" if "source" in facts else None,
        *(f"{right} {lines.clip(', '.join(facts[right]), 100)}" for right in ("write", "read") if facts.get(right)),
        "imported" if facts.get("imported") else None,
        "as owner" if event.as_owner else None,
    ]
    if event.git and event.git.head and not facts.get("imported"):
        parts.append(f"at {event.git.head[:7]}{' dirty' if event.git.dirty else ''}")
    return "; ".join(filter(None, parts))


def validation(result: Validation) -> str:
    if result.fault:
        return f"The ledger is not valid. {result.fault} Compare the store with a backup."
    return f"The ledger is valid: {lines.count(result.events, 'event')}, head {result.head}."
