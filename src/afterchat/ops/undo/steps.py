"""The steps that reverse an agent's changes to one record. Making them writes nothing, so they are the preview too."""

from collections.abc import Iterator
from functools import partial

from afterchat.domain.tiers import Tier
from afterchat.domain.vocabulary import some_of
from afterchat.errors import Refused
from afterchat.ops.core import event_lines, lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import checkboxes, citations, claims, editing, links, placements, revisions, task_guard
from afterchat.ops.undo import fields, kept_steps, link_steps
from afterchat.ops.undo.agent_events import Past, Step, Window
from afterchat.store import splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Record
from afterchat.store.splices import State

_MOST_NAMED = 10


def of(may: Rights, window: Window, record: Record, past: Past) -> Iterator[Step]:
    removals, returns = link_steps.of(may, record, past)
    if past.made_it and not (why := why_needed(window, record, past)):
        # The links that it made are hidden with it.
        yield from (*_claim(record, past), *returns)
        if not record.deleted_at:
            yield Step("delete it, as the agent made it", partial(delete, may, record))
        return
    if past.made_it:
        yield Step(f"the agent made it, but {why}")
    yield from _deletion(may, record, past)
    wanted, kept = fields.without(record, past)
    yield from _fields(may, window, record, wanted, kept)
    yield from (*_claim(record, past), *removals, *returns)
    yield from _placement(may, record, past)
    yield from kept_steps.of(may, record, past)
    yield from _review(may, record, past)
    yield from _move(may, record, past, wanted.get("status", ""))
    yield from _timeline(record, past)


def why_needed(window: Window, record: Record, past: Past) -> str | None:
    if past.theirs:
        return "others have changed or linked it since"
    naming = record.links_in.filter(relation__in=("mention", "cites"))
    for source in Record.objects.live().brief().filter(pk__in=naming.values("source")):
        # Where only the agent has been at work, its words go before this does, unless they are on a timeline.
        its = window.past(source)
        if its.theirs or not its.mine:
            return "others cite or mention it"
        is_cited = naming.filter(source=source).exclude(place="").exists()
        if is_cited and not its.made_it and source.entries.filter(text__icontains=record.ref).exists():
            return f"the timeline of {source.ref} cites it" if source.project_id == record.project_id else "it is cited"
    return None


def delete(may: Rights, record: Record, write: Write, **facts: bool) -> None:
    citations.require_uncited(may, record)
    editing.set_deleted(write, record, True, **facts)


def _deletion(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, _ = past.last_word(lambda one: one.kind in ("deleted", "restored"))
    if event and event.kind == "deleted" and record.deleted_at:
        yield Step("restore it", lambda write: editing.set_deleted(write, record, False))
    elif event and event.kind == "restored" and not record.deleted_at:
        if any(one.number > event.number for one in past.theirs):
            yield Step("the agent restored it, but others have changed it since")
        else:
            yield Step("delete it again", partial(delete, may, record))


def _fields(may: Rights, window: Window, record: Record, wanted: State, kept: dict[str, int]) -> Iterator[Step]:
    now = splices.state_of(record)
    judged = [name for name in ("status", "reason", "acceptance") if name in now and wanted[name] != now[name]]
    # Or a task could be closed where nothing is checked, and be undone into a project that does check.
    if judged and task_guard.takes_an_admin(may, record, record.project, wanted["status"]):
        yield Step.barred(f"put back {', '.join(judged)}", f"that needs an admin of {record.project_id}")
        wanted |= {name: now[name] for name in judged}
    if changed := [name for name in now if wanted[name] != now[name]]:
        named = [f"{name} {wanted[name]}" if name in ("status", "priority", "kind") else name for name in changed]
        yield Step(f"put back {', '.join(named)}", partial(_set_fields, may, window, record, wanted))
    for name, revision in kept.items():
        yield Step(f"what others have changed since in its {name}; revision {revision} has what it was before")


def _set_fields(may: Rights, window: Window, record: Record, wanted: State, write: Write) -> None:
    before = splices.state_of(record)
    written = record.written()
    for name, value in wanted.items():
        setattr(record, name, value)
    revisions.save(write, record, before, **({} if record.type == "file" else window.facts))
    writer.index_again(record)
    if record.type != "file":
        links.follow_mentions(may, record, written, record.written())
        checkboxes.count(record)
        checkboxes.count_around(record)
        if record.type == "note" and record.body != before["body"]:
            placements.forget_digests(record)
    if record.type == "task" and record.status != before["status"]:
        task_guard.follow(write, record, before, is_deleted=False)


def _claim(record: Record, past: Past) -> Iterator[Step]:
    started, _ = past.last_word(lambda one: one.kind == "task_started")
    if started and (run := claims.last_run(record)) and claims.is_live(run):
        yield Step("release its claim", lambda write: record.runs.filter(ending="").update(live_until=write.now))


def _placement(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, _ = past.last_word(lambda one: one.kind == "shelved")
    if event and (tier := event.facts["tier_before"]) != placements.tier_of(record):
        yield Step(f"put back tier {tier}", partial(_set_tier, record, tier))
    event, _ = past.last_word(lambda one: one.kind == "paths_named")
    if event and (strings := event_lines.strings_of(event)).get("paths") != strings.get("paths_before"):
        yield Step("put back paths", partial(_set_paths, may, record, strings["paths_before"]))


def _set_tier(record: Record, tier: Tier, write: Write) -> None:
    if tier == "pinned" and (over := placements.overflow(record)):
        raise Refused(f"the pinned page would be {over:,} bytes too long. Unpin another note, and undo again.")
    placements.place(write, record, tier)


def _set_paths(may: Rights, record: Record, paths: list[str], write: Write) -> None:
    placements.set_paths(write, may, record, paths)
    placements.forget_digests(record)


def _review(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, _ = past.last_word(lambda one: one.kind == "review_required")
    if event and event.facts["required"] and record.needs_review:
        words = "remove its requirement of a review"
        if may.administers(record.project_id):
            yield Step(words, lambda write: task_guard.set_review(write, may, record, False))
        else:
            yield Step.barred(words, f"that needs an admin of {record.project_id}")


def _move(may: Rights, record: Record, past: Past, status: str) -> Iterator[Step]:
    event, is_overruled = past.last_word(lambda one: one.kind == "moved")
    if is_overruled:
        yield Step("the agent moved it, but others have moved it since")
    elif event and (key := event.target.partition("-")[0]) != record.project_id:
        if not may.writes(key):
            yield Step.barred("move it back", "you may not write where it was")
        elif task_guard.takes_an_admin(may, record, project := lookup.project(may, key), status):
            yield Step.barred(f"move it back to {key}", f"that needs an admin of {key}")
        else:
            yield Step(f"move it back to {key}", lambda write: editing.move(write, record, project))


def _timeline(record: Record, past: Past) -> Iterator[Step]:
    numbers = [event.facts["entry"] for event in past.mine if "entry" in event.facts]
    standing = record.entries.filter(number__in=numbers, withdrawn=None).exclude(salt="").order_by("number")
    if found := list(standing.values_list("number", "kind")):
        named = some_of([f"{record.ref}.{number} ({kind})" for number, kind in found], _MOST_NAMED)
        yield Step(f"withdraw {named}", lambda write: standing.update(withdrawn=True))
    for name in {event.facts["takeover"] for event in past.mine if "takeover" in event.facts} - {past.mine[0].actor}:
        yield Step(f"it took the claim from {name}, who must start again")
    if any(event.kind == "task_reordered" for event in past.mine):
        yield Step("its place in the queue, which has no history")
