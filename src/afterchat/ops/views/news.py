"""What has happened since a person last looked."""

from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Q
from django.utils import timezone

from afterchat.domain.caller import Caller
from afterchat.domain.refs import GLOBAL
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import rights
from afterchat.ops.harness import account
from afterchat.ops.records import assignees, claims, describe, mentions
from afterchat.ops.views import summary, visits
from afterchat.schemas.overview import CatchUp, ChangedItem, News
from afterchat.store import engine
from afterchat.store.models import Head, LastSeen

# Looks with less than this between them are one sitting, throughout which the news stays news.
_SITTING = timedelta(minutes=30)
_AT_FIRST = timedelta(days=1)


def catch_up(caller: Caller, args: CatchUp) -> News:
    """Tell, task by task, what has happened since the caller's last sitting."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project or "ALL")
    head = Head.objects.get().number
    look = _look(caller.actor, key or "", head, args)
    if key and (at_all := LastSeen.objects.filter(actor=caller.actor, project="").first()):
        # What was seen among all projects is no news in one of them.
        _begin_a_sitting(at_all)
        if look.news_after is None or look.news_after < (at_all.news_after or 0):
            look = at_all
    if args.since or look.news_after is None:
        stretch = visits.Stretch.from_time(args.since or look.news_since, head)
    else:
        stretch = visits.Stretch(look.news_after, head)
    matching = stretch.of(event_queries.visible(may))

    unended = list(claims.unended(may).filter(Q(task__project=key) if key else Q()))
    told = summary.summary(may, matching.filter(Q(project=key) if key else Q()), unended, key, None, args.limit)
    stories = sorted(told.stories or (), key=lambda one: -one.events[-1].number if one.events else 0)
    changes, has_more = visits.changes(may, key, stretch)
    records = describe.in_brief(list(changes)[: args.limit + len(stories)])
    in_a_story = {story.task.ref for story in stories}
    records = [record for record in records if record.ref not in in_a_story][: args.limit]
    deeds = visits.described([changes[record.pk] for record in records])
    changed = []
    for record, item in describe.items(may, records):
        deed = deeds.get(changes[record.pk]) or visits.unknown(record.updated_at)
        changed.append(ChangedItem(**item, change=deed.words, changed_at=deed.time))
    keys = [key, GLOBAL] if key else lookup.project_keys(may)
    accounts, damaged = account.since(may, key, args.since or look.news_since, args.limit)
    return News(
        mentions=mentions.of(may, assignees.own_names(may), keys, stretch.after, stretch.through),
        since=args.since or look.news_since,
        is_first_look=look.news_after is None,
        through=head,
        accounts=accounts,
        damaged=sorted({*told.damaged, *damaged}),
        stories=stories,
        more_stories=told.earlier,
        changes=changed,
        has_more_changes=has_more or (len(records) == args.limit and records[-1].pk != next(reversed(changes))),
    )


def _begin_a_sitting(look: LastSeen) -> None:
    if abs(timezone.now() - look.time) > _SITTING:
        look.news_after, look.news_since = look.event, look.time


def _look(actor: str, project: str, head: int, args: CatchUp) -> LastSeen:
    now = timezone.now()
    first = LastSeen(actor=actor, project=project, news_since=now - _AT_FIRST, event=head, time=now)
    look = LastSeen.objects.filter(actor=actor, project=project).first() or first
    if args.seen_through is not None:
        look.news_after, look.news_since = min(args.seen_through, head), now
    elif args.peek or args.since:
        return look
    else:
        _begin_a_sitting(look)
    look.pk = None
    look.event = head
    look.time = now
    # If the store is busy, the same news is told again.
    with suppress(DatabaseError), engine.unless_busy(patience_s=0.02 if args.seen_through is None else 5):
        changed = ["news_after", "news_since", "event", "time"]
        LastSeen.objects.bulk_create(
            [look], update_conflicts=True, unique_fields=["actor", "project"], update_fields=changed
        )
    return look
