"""All that a run needs to know, gathered from where it already stands."""

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q
from django.db.models.functions import Substr
from django.utils import timezone

from afterchat.domain import scopes
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import RULE_KINDS
from afterchat.ops.core import filters, usage
from afterchat.ops.core.access import Rights, rights, without_unaccepted
from afterchat.ops.records import claims, describe, replacements
from afterchat.ops.work import bases, groundwork
from afterchat.ops.workspaces import runners, unpushed_work
from afterchat.schemas.recall import Replaced
from afterchat.schemas.records import RecordOut
from afterchat.schemas.work import Here, NoteInFull, OnTask, Overlap, Runbook
from afterchat.search import query
from afterchat.store.index import words
from afterchat.store.models import Chunk, Link, Record, Run
from afterchat.store.models.records import LIVE_REPLACEMENT

_MOST_NOTES = 60
_MOST_ENTRIES = 8
_MOST_REPLACED = 20
_BODY_CHARS = 4000
_ABOUT_CHARS = 2000


def get_runbook(caller: Caller, args: OnTask) -> Runbook:
    """Build a task's runbook, without claiming it."""
    may = rights(caller)
    return build(may, claims.task_meant(may, args.task), started=False, notices=[])


def instructions_after(before: Run | None) -> int:
    # Instructions lapse with the run that followed them. One that was cut off never got to its end.
    if not before:
        return 0
    return before.instructions_to if before.ending else before.instructions_after


def next_scope(task: Record, before: Run | None) -> list[str]:
    """Give the scope of a start that names none: the task's, with what the same work has had so far."""
    if not task.scope:
        return before.scope if before else []
    carried = bases.carried(before)
    earlier = carried.scope if carried else []
    return [*task.scope, *(path for path in earlier if not scopes.covers(task.scope, path))]


def build(may: Rights, task: Record, *, started: bool, notices: list[str], with_kept_work: bool = True) -> Runbook:
    may = without_unaccepted(may, task.project_id)
    whole = RecordOut(**describe.whole(may, task))
    run = claims.last_run(task)
    scope = run.scope if run and not run.ending else next_scope(task, run)
    entries = task.entries.filter(withdrawn=None).exclude(salt="").order_by("-number")
    handover = entries.filter(kind="handover").first()
    later = entries.exclude(kind__in=("instructions", "handover"))
    # The last review's findings must not be pushed out by the comments after it.
    shown = {*later[:_MOST_ENTRIES], *entries.filter(kind="review")[:1]}
    if sent_back := entries.filter(kind="landing", number__gte=run.first_entry if run else 0).first():
        shown.add(sent_back)
    instructions = entries.filter(kind="instructions", number__gt=instructions_after(run))
    linked = _linked(task)
    notes, left_out = _notes(may, task, scope, linked)
    built_on, built_on_left_out = groundwork.built_on(may, task)
    kept_work = unpushed_work.latest_lines(unpushed_work.linked_to(may, task)) if with_kept_work else []
    usage.opened(task.pk)
    return Runbook(
        task=whole,
        started=started,
        policy=describe.policy(task.project, task),
        profile=run.profile if run else "routine",
        scope=scope,
        handover=describe.entries(may, [handover])[0] if handover else None,
        entries=describe.entries(may, sorted(shown, key=lambda entry: entry.number)),
        instructions=describe.entries(may, list(instructions)[::-1]),
        facts=[note for note in notes if note.kind not in (*RULE_KINDS, "question") and not note.answers],
        constraints=[note for note in notes if note.kind in RULE_KINDS],
        questions=[note for note in notes if note.kind == "question"],
        answers=[note for note in notes if note.answers and note.kind not in RULE_KINDS],
        notes_left_out=left_out,
        replaced=_replaced(may, linked),
        built_on=built_on,
        built_on_left_out=built_on_left_out,
        left_behind=list(groundwork.left_behind(may, task, run)),
        others=[link for link in whole.links if "-N" not in link.ref],
        overlaps=_overlaps(may, task, scope),
        here=_here(may.caller),
        runners=runners.names_for(may) if may.executes else None,
        notices=[*notices, *kept_work],
        built_at=timezone.now(),
    )


def _linked(task: Record) -> set[int]:
    """Find the notes that are linked to the task or its parent."""
    family = [task.pk, *task.links_out.filter(relation="parent").values_list("target", flat=True)]
    return {
        *Link.objects.filter(source__in=family, target__type="note").values_list("target", flat=True),
        *Link.objects.filter(target__in=family, source__type="note").values_list("source", flat=True),
    }


def _replaced(may: Rights, linked: set[int]) -> list[Replaced]:
    # An answered question is shown with its answer.
    old = filters.records(may, None, ["superseded"]).filter(pk__in=linked).exclude(kind="question")
    rows = list(old.order_by("-pk").values_list("pk", "ref")[:_MOST_REPLACED])
    standing = replacements.standing_for(may, [pk for pk, _ in rows])
    refs = dict(Record.objects.filter(pk__in=standing.values()).values_list("pk", "ref"))
    return [Replaced(ref=ref, by=refs.get(standing.get(pk, 0))) for pk, ref in rows]


def _notes(may: Rights, task: Record, scope: list[str], linked: set[int]) -> tuple[list[NoteInFull], int]:
    """Gather the linked notes, each as it now stands, and then the project's rules."""
    newer = linked
    while newer:
        replacing = Link.objects.filter(LIVE_REPLACEMENT, target__in=newer).values_list("source", flat=True)
        newer = set(replacing) - linked
        linked = linked | newer
    current = filters.records(may, None, ["open"]).filter(pk__in=linked)
    # A question and an answer must not be pushed out by the notes after them.
    answers = Link.objects.filter(relation="supersedes", source=OuterRef("pk"), target__kind="question")
    is_asked = ExpressionWrapper(Q(kind="question") | Exists(answers), BooleanField())
    named = list(current.order_by(is_asked.desc(), "-pk").values_list("pk", flat=True))
    bearing = [pk for pk in _rules(may, task, scope) if pk not in linked]
    found = describe.in_brief(named[:_MOST_NOTES] + bearing[:_MOST_NOTES])
    starts = Record.objects.filter(pk__in=[note.pk for note in found]).values_list("pk", Substr("body", 1, _BODY_CHARS))
    bodies = dict(starts)
    notes = [NoteInFull(**item, body=bodies[note.pk]) for note, item in describe.items(may, found)]
    return notes, len(named) + len(bearing) - len(notes)


def _rules(may: Rights, task: Record, scope: list[str]) -> list[int]:
    """Rank the rules and constraints of any tier, the closest to the task first. One about other code is left out."""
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


def _overlaps(may: Rights, task: Record, scope: list[str]) -> list[Overlap]:
    # With no scope on either side, any path may be shared.
    found = []
    for other in claims.unended(may).filter(task__project=task.project_id).exclude(task=task):
        paths = scopes.overlap(scope, other.scope)
        is_here = claims.is_here(other, may.caller)
        if claims.is_live(other) and (paths or is_here or not (scope and other.scope)):
            found.append(Overlap(run=claims.described(other, other.task.ref), paths=paths, same_worktree=is_here))
    return sorted(found, key=lambda one: not (one.paths or one.same_worktree))


def _here(caller: Caller) -> Here | None:
    if not (caller.checkout and (facts := caller.checkout.facts) and caller.checkout.worktree):
        return None
    return Here(worktree=caller.checkout.worktree, **vars(facts) | {"changed": list(facts.changed)})
