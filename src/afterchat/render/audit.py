from afterchat.domain.tiers import page_bytes
from afterchat.domain.vocabulary import some_of
from afterchat.render import lines, tidy
from afterchat.render.forms import text_form
from afterchat.schemas.audit import Audited, OfferedAt, ProjectAudit, StartCost, Stray, WrongCalls
from afterchat.schemas.tidy import Untidy
from afterchat.text.plurals import counted

_MOST_SHOWN = 10


@text_form
def audit(result: Audited) -> str:
    if result.records is not None:
        rows = [lines.item(one) for one in result.records] or ["None."]
        if result.next_cursor:
            rows.append(f"There are more. Pass cursor={result.next_cursor}.")
        return "\n".join(rows)
    groups = [some_of(group, 8) for group in result.near_duplicates]
    unlisted_groups = result.near_duplicate_groups - len(groups)
    unlisted_loose = sum(project.closed_with_loose_ends for project in result.projects) - len(result.loose)
    costs = [_start(cost, result.start_budget) for cost in result.start_costs]
    costs = costs or ["No client is connected in this folder."]
    compared = counted(result.compared, "open record")
    if result.not_compared:
        compared = f"the latest {compared} of {result.compared + result.not_compared:,}"
    strays = "Writes from one project's checkout into another project"
    if result.strays_since:
        strays += f", since {lines.when(result.strays_since)}"
    sections = {
        "Tasks and notes": [*map(_project, result.projects)],
        "Closed with loose ends": _first(_one_row(result.loose), unlisted_loose),
        **({"To settle with `afterchat tidy`": _untidy(result.tidy)} if result.tidy else {}),
        f"Other near-duplicates, among {compared}": _first(groups, unlisted_groups),
        f"Start-up cost in tokens (estimated), against a budget of {result.start_budget:,}": costs,
        "Recalled automatically, and then opened": _first([*map(_offered, result.offered)]),
        "Agents that never got a briefing": _first(_one_row(result.never_briefed)),
        strays: _first([*map(_stray, result.strays)]),
        "Wrong calls": _first([*map(_wrong, result.wrong_calls)]),
    }
    text = ["\n".join([f"## {heading}", *rows]) for heading, rows in sections.items()]
    return "\n\n".join([*text, f"Reads, briefings and calls are counted since {lines.when(result.counted_since)}."])


def _untidy(found: Untidy) -> list[str]:
    rows = [tidy.in_brief(finding) for finding in found.findings]
    return [*_first(rows, found.total - len(rows)), *tidy.gaps(found)]


def _one_row(names: list[str]) -> list[str]:
    return [", ".join(names)] if names else []


def _first(rows: list[str], unlisted: int = 0) -> list[str]:
    shown = rows[:_MOST_SHOWN] or ["None."]
    left = unlisted + len(rows[_MOST_SHOWN:])
    return [*shown, f"And {left:,} more; --json lists up to 50."] if left > 0 else shown


def _project(one: ProjectAudit) -> str:
    page = f"{one.pinned_bytes:,} of {page_bytes(one.project):,} bytes"
    tiers = f"{one.pinned:,} pinned ({page}), {one.desk:,} desk, {one.archive:,} archive, {one.queued:,} queued"
    return f"{one.project}: {tiers}; {one.old:,} older than two months, {one.never_opened:,} never opened"


def _offered(one: OfferedAt) -> str:
    return f"{one.moment}: {one.offered:,} offered ({counted(one.records, 'record')}), {one.opened:,} then opened"


def _stray(one: Stray) -> str:
    events = counted(one.events, "event")
    return f"{one.actor}, in {one.checkout}'s checkout: {events} in {one.project}, the latest on {one.latest}"


def _wrong(one: WrongCalls) -> str:
    mistakes = ", ".join(f"{what}: {times:,}" for what, times in one.mistakes.items())
    return f"{lines.clip(one.client, 40)}, {one.tool}: {one.wrong:,} of {one.calls:,} ({mistakes})"


def _start(cost: StartCost, budget: int) -> str:
    if not cost.tools:
        return f"{cost.client}: not measured, as its server does not start. `afterchat doctor` says why."
    files = sum(cost.instruction_files.values())
    parts = f"instruction files {files:,}, tools {cost.tools:,}, briefing {cost.briefing:,}"
    over = f", OVER by {cost.total - budget:,}" if cost.total > budget else ""
    rows = [f"{cost.client}: {cost.total:,}{over} ({parts})"]
    rows += [f"  {tokens:,} {path}" for path, tokens in cost.instruction_files.items()]
    if cost.other_servers:
        rows.append(f"  Not counted: the tools of its other servers: {lines.listed(cost.other_servers, 200)}")
    return "\n".join(rows)
