from afterchat.domain.caller import Caller
from afterchat.ops.core import filters, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.indexing import commits as indexing
from afterchat.ops.records import commits as described
from afterchat.ops.records import newer
from afterchat.ops.search import behind, commit_hits, commits, finding
from afterchat.schemas.why import Reason, Reasons, Why
from afterchat.store import engine
from afterchat.store.index.commits import graph
from afterchat.store.models import Commit, Delivery
from afterchat.store.models.records import RecordQuerySet


def why(caller: Caller, args: Why) -> Reasons:
    """The notes, tasks and commits behind a file, a folder or some lines, through renames."""
    may = rights(caller)
    project = lookup.project_to_read(may, args.project)
    within = filters.searched(may, project, types=("task", "note"))
    found = behind.find(may, project, within, args.path)
    blamed = _blamed(may, args)
    mentions = {} if args.path == behind.TOP else finding.mentions(within, found.names)

    because = dict.fromkeys(mentions, "mention") | dict.fromkeys(found.notes, "paths")
    because |= dict.fromkeys(found.imported, "import")
    changers = [*_tasks_of(may, within, blamed), *found.tasks]
    because |= dict.fromkeys(changers, "changes")
    order = finding.replacements_first(
        list(dict.fromkeys([*found.imported, *found.notes, *changers, *mentions])), within
    )
    types = dict(within.filter(pk__in=engine.ids(order)).values_list("pk", "type"))
    notes = [pk for pk in order if types.get(pk) == "note"]
    tasks = [pk for pk in order if types.get(pk) == "task"]

    def reasons(records: list[int]) -> list[Reason]:
        shown = records[: args.limit]
        matched = {record: [passage] for record, passage in mentions.items()}
        hits = finding.hits(may, shown, matched, finding.scorer_of(found.names[0]), newer.decisions(may, shown))
        return [
            Reason(**vars(hit), because=because.get(pk, "replacement")) for pk, hit in zip(shown, hits, strict=True)
        ]

    of_lines = {commit.pk for commit in blamed}
    others = [pk for pk in found.commits if pk not in of_lines]
    notices = commit_hits.partial(commits.indexes(may, project))
    if args.line and not args.was_blamed:
        notices.append("A line's commits need a git checkout, so this is about the whole file.")
    return Reasons(
        path=found.names[0],
        project=project,
        line=args.line,
        last_line=args.last_line or args.line,
        earlier_paths=found.names[1:],
        line_commits=commit_hits.hits(may, blamed, {}),
        notes=reasons(notes),
        tasks=reasons(tasks),
        commits=commit_hits.hits(may, _with_the_first(others, args.limit), {}),
        note_count=len(notes),
        task_count=len(tasks),
        commit_count=len(others),
        notices=notices,
    )


def _with_the_first(ids: list[int], most: int) -> list[Commit]:
    """Give the latest commits, and the one that began it all, which most often says why."""
    if len(ids) > most > 1:
        ids = [*ids[: most - 1], ids[-1]]
    return commits.without_copies(commits.in_order(ids[:most]))


def _blamed(may: Rights, args: Why) -> list[Commit]:
    """Give the lines' commits as they are stored. One that is not indexed yet is as the checkout has read it."""
    project = may.folder_project or ""
    stored = graph.stored(project, [one.hash for one in args.blamed])
    by_hash = {commit.hash: commit for commit in commits.in_order(list(stored.values()))}
    return [by_hash.get(one.hash) or indexing.unsaved(project, one) for one in args.blamed]


def _tasks_of(may: Rights, within: RecordQuerySet, blamed: list[Commit]) -> list[int]:
    """Find the tasks that these commits name, or that were finished or merged at one of them."""
    hashes = [commit.hash for commit in blamed]
    found = [task.pk for commit in blamed for task in described.named_tasks(may, commit)]
    finished = Delivery.objects.filter(project=may.folder_project)
    found += (finished.filter(head__in=hashes) | finished.filter(commit__in=hashes)).values_list("task", flat=True)
    allowed = set(within.filter(pk__in=found).values_list("pk", flat=True))
    return [pk for pk in found if pk in allowed]
