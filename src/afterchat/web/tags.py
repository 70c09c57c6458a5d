"""The templates' own tags and filters."""

import re
import zlib
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from afterchat.domain import limits, long_texts, times
from afterchat.domain.caller import OWNER
from afterchat.domain.harness_words import WHY, Why
from afterchat.render import dispatch, harness, history, lines, standing, tidy, workspaces
from afterchat.schemas.commits import CommitHit
from afterchat.schemas.history import EventOut
from afterchat.schemas.records import EntryOut, RecordDetail
from afterchat.schemas.runs import CHECKS
from afterchat.schemas.search import Hit
from afterchat.text import controls
from afterchat.web import assets, sign_in
from afterchat.web.text import highlights, hits, links, markdown
from afterchat.web.wording import WORDING

register = template.Library()
register.filter("worded", lambda message: WORDING.of(message))
_INKS = 6
_NAMES = {"todo": "To do", "doing": "Doing", "review": "In review", "finish": "Report"}
_NAMES |= {"landing": "Sent back from landing"}
_NAMES |= {"supersedes": "Replaces", "superseded_by": "Replaced by", "subtask": "Subtasks"}
_SPANS = {"24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}
_REVIEW_HEADINGS = {"pass": "Review: accepted", "fail": "Review: sent back", "unobserved": "Review: not all observed"}
_DEEDS = {
    **{f"{kind}_{deed}": deed for kind in ("task", "note", "file") for deed in ("created", "updated")},
    "task_started": "started",
    "task_finished": "finished",
    "task_reordered": "reordered",
    "task_released": "released",
    "task_merged": "recorded the merge of",
    "task_unmerged": "found that the main branch no longer has",
    "scope_widened": "widened the scope of",
    "land_refused": "could not land",
    "finish_refused": "tried to finish",
    "commented": "commented on",
    "checkpoint": "logged a checkpoint on",
    "decision": "logged a decision on",
    "question_opened": "asked about",
    "question_resolved": "answered a question on",
    "handover": "handed over",
    "review": "reviewed",
    "instructions": "left instructions on",
    "check_overridden": "overrode a check of",
    "review_required": "asked for a review of",
    "paths_named": "named the code of",
    "kept": "kept",
    "unkept": "reopened",
    "undone": "undid changes to",
    "password_set": "set the password of",
    "sign_in_link_issued": "made a sign-in link for",
    "token_issued": "issued a token to",
    "token_revoked": "revoked the token of",
    "agent_granted": "gave rights to",
    "user_granted": "gave rights to",
    "harness_started": "started a run on",
    "harness_step": "ran a step on",
    "harness_stopped": "ended a run on",
    "harness_taken": "merged a round of",
    "dispatch_started": "started a dispatcher in",
    "dispatch_resumed": "restarted a dispatcher in",
    "dispatch_idle": "has no more work to dispatch in",
    "dispatch_stopped": "finished dispatching in",
    "task_dispatched": "dispatched",
    "stop_requested": "asked to stop the work on",
    "verdict_overruled": "overruled a verdict on",
    "command_held": "needs approval for",
}

register.filter("depends_on_links", sign_in.depends_on_links)
register.filter("address", links.address)
register.filter("highlighted", highlights.highlighted)
register.filter("with_literal", highlights.with_literal)
register.filter("marked", hits.marked)
register.filter("size", limits.in_words)
register.filter("clip", lines.clip)
register.filter("merge_words", lines.merge)
register.filter("proof_limit", standing.limit)
register.filter("verdict", standing.verdict)
register.filter("moved", standing.moved)
register.filter("what_became_of", tidy.what_became_of)
register.filter("details", history.details)
register.filter("subject", history.subject)
register.filter("command_state", workspaces.state)
register.filter("duration", harness.duration)
register.filter("tally", dispatch.tally)
register.filter("spending", dispatch.spending)
register.filter("current_nights", dispatch.current)
register.filter("night", dispatch.night)
register.filter("money", harness.money)
register.filter("cost", harness.cost)
register.filter("outcome", harness.outcome)
register.filter("step", harness.step)


@register.filter
def why(stopped: Why) -> str:
    return WHY[stopped]


@register.simple_tag
def asset(name: str) -> str:
    return assets.prefix() + name


@register.filter
def linked(text: str | None, keys: Collection[str]) -> SafeString:
    return links.linked(text or "", keys)


@register.filter
def prose(text: str, keys: Collection[str]) -> SafeString:
    return format_html('<div class="prose" dir="auto">{}</div>', markdown.rendered(text, keys))


@register.filter
def ref(text: str) -> SafeString:
    return format_html('<a class="ref" href="{}">{}</a>', links.address(text), text)


@register.filter
def hit_address(hit: Hit | CommitHit) -> str:
    if isinstance(hit, CommitHit):
        return hits.address(hit.hash, hit.match)
    if hit.match == hit.title and not hit.citation:
        return hits.address(hit.ref, hit.match)
    return hits.address(hit.citation or hit.entry or hit.ref, hit.match)


@register.filter
def match_in(entry: EntryOut | None, matches: hits.Matches) -> hits.Match | None:
    return matches.get(entry.ref) if entry else None


@register.filter
def tagged(record: RecordDetail, tag: str) -> str:
    """Give the address of a list of what has this tag, with filters that the record itself passes."""
    query = {"project": record.project, "tags": tag}
    if record.deleted:
        query["tier" if record.type == "note" else "status"] = "deleted"
    elif record.closed_at:
        query |= {"status": "all", "order": "recent"}
    return f"/{record.type}s?{urlencode(query)}"


@register.filter
def ago(time: datetime) -> SafeString:
    exactly = f"{timezone.localtime(time):%Y-%m-%d %H:%M}"
    return format_html('<time datetime="{}" title="{}">{}</time>', time.isoformat(), exactly, times.age(time))


@register.filter
def who(name: str) -> SafeString:
    """Show an actor's name, in the same colour on every page."""
    ink = "person" if name == OWNER else (zlib.crc32(name.encode()) >> 6) % _INKS
    return format_html('<span class="who ink-{}">{}</span>', ink, name)


@register.filter
def named(word: str) -> str:
    return _NAMES.get(word) or word.replace("_", " ").capitalize()


@register.simple_tag
def option(value: str, chosen: object, label: str = "") -> SafeString:
    selected = " selected" if value == chosen else ""
    return format_html('<option value="{}"{}>{}</option>', value, selected, label or named(value))


@register.filter
def spans(chosen: str) -> list[tuple[str, str]]:
    """List the choices of a "since" filter. An address may have another, which must show as chosen too."""
    choices = list(_SPANS.items())
    if chosen and chosen not in _SPANS:
        is_a_span = re.fullmatch(r"[0-9]+ ?[A-Za-z]+", chosen)
        choices.append((chosen, f"Last {chosen}" if is_a_span else f"Since {chosen}"))
    return choices


@register.filter
def deed(event: EventOut) -> str:
    *noun, verb = event.kind.split("_")
    return _DEEDS.get(event.kind) or " ".join([verb, *noun])


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def item(mapping: dict[Any, Any], key: object) -> Any:
    return mapping.get(key)


@register.filter
def pairs(mapping: dict[Any, Any]) -> list[tuple[Any, Any]]:
    # A template's `.items` would give the value of a key of that name.
    return list(mapping.items())


register.filter("visible", controls.visible)


@register.filter
def apart_from_checks(entry: EntryOut) -> tuple[str, str]:
    found = CHECKS.search(entry.text) if entry.kind == "finish" else None
    return (entry.text[: found.start()], entry.text[found.end() :]) if found else (entry.text, "")


@register.filter
def review_heading(entry: EntryOut) -> str:
    """Head a review with its result, which its text begins with."""
    result = re.split(r"[:\n]", entry.text, maxsplit=1)[0]
    return _REVIEW_HEADINGS.get(result, "Review")


@register.filter
def without(report: str, outcome: str | None) -> str:
    return report.removeprefix(outcome).removeprefix(": ") if outcome else report


@register.filter
def coded(message: str) -> SafeString:
    """Show the commands that one of our own messages has in backticks as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))


@register.filter
def filled_texts(record: object) -> list[tuple[long_texts.LongText, str]]:
    return list(long_texts.filled(record).items())


@register.filter
def text_fields(values: dict[str, str], record_type: str) -> list[tuple[long_texts.LongText, str]]:
    """Pair each long text of that type with its value in a form."""
    return [(field, values.get(field.name, "")) for field in long_texts.of(record_type)]
