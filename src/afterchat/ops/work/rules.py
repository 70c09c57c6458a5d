"""The rules and constraints that bear on a task, whatever their tier."""

from django.db.models.functions import Substr

from afterchat.domain import scopes
from afterchat.domain.vocabulary import RULE_KINDS
from afterchat.ops.core import filters
from afterchat.ops.core.access import Rights
from afterchat.search import query
from afterchat.store.index import words
from afterchat.store.models import Chunk, Record

_ABOUT_CHARS = 2000


def bearing_on(may: Rights, task: Record, scope: list[str]) -> list[int]:
    """The closest first, since a runbook has room for only so many. One about other code is left out."""
    rules = filters.records(may, task.project_id, ["open"]).filter(kind__in=RULE_KINDS)
    terms = query.parse(task.written()[:_ABOUT_CHARS], words.state().languages).terms
    shared: dict[int, int] = {}
    for pk, its in Chunk.objects.filter(record__in=rules).values_list("record", Substr("terms", 1, _ABOUT_CHARS)):
        shared[pk] = max(shared.get(pk, 0), len(terms.intersection(its.split())))
    ranked = []
    for pk, tags, tier, paths in rules.values_list("pk", "tags", "placement__tier", "placement__paths"):
        is_in_scope = bool(paths and scopes.overlap(scope, paths))
        if is_in_scope or tier == "pinned" or not (paths and scope):
            ranked.append((is_in_scope, tier == "pinned", len({*tags} & {*task.tags}), shared.get(pk, 0), pk))
    return [rank[-1] for rank in sorted(ranked, reverse=True)]
