from afterchat.domain import times
from afterchat.domain.caller import OWNER
from afterchat.domain.events import LANDINGS, WORK_KINDS
from afterchat.domain.landing import CAUSES
from afterchat.domain.limits import in_words
from afterchat.domain.times import age
from afterchat.render import dispatch, harness_events, lines, standing, work
from afterchat.render.forms import text_form
from afterchat.schemas.history import MOST_COUNTED, EventOut, Events, GitOut, Story, Validation
from afterchat.text.plurals import counted

_MOST_UNFINISHED = 10
_DEEDS = {"question_opened": "question asked", "question_resolved": "question answered"}
_RIGHTS = ("write", "read", "admin", "writer", "reader", "credentials", "runners", "allowed", "disallowed")


@text_form
def events(result: Events, room: int | None) -> str:
    if not result.damaged:
        return _sound_events(result, room)
    warning = damage(result.damaged)
    if result.events or result.stories is not None:
        return f"{warning}\n{_sound_events(result, room and room - len(warning) - 1)}"
    return f"{warning}\n{earlier(result)} {lines.go_on(result.next_cursor, room)}" if result.next_cursor else warning


def damage(numbers: list[int]) -> str:
    named = lines.listed([str(number) for number in numbers], 100)
    which = f"Event {named} is" if len(numbers) == 1 else f"Events {named} are"
    return f"{which} damaged, and left out. `afterchat history --validate` checks the ledger."


def _sound_events(result: Events, room: int | None) -> str:
    if result.stories is not None:
        share = room and room // (2 * len(result.accounts) or 1)
        accounts = "".join(f"{dispatch.account(one, share)}\n\n" for one in result.accounts)
        return accounts + _summary(result, result.stories, room and room - len(accounts))
    if not result.events:
        return "No events match."
    rows = [line(event) for event in result.events]
    footer = unfinished(result)
    first = len(rows) - lines.fitting(rows[::-1], room and room - len("\n".join(footer)))
    text = [f"{counted(len(rows) - first, 'event')}, oldest first ({zone(result)}):", *rows[first:], *footer]
    if result.earlier + first:
        text.append(f"{earlier(result, first)} {lines.go_on(str(result.events[first].number), room)}")
    return "\n".join(text)


def earlier(result: Events, more: int = 0) -> str:
    return f"{result.earlier + more:,}{' or more' if result.earlier == MOST_COUNTED else ''} earlier."


def unfinished(result: Events) -> list[str]:
    rows = [f"Unfinished: {run.task}: {work.whereabouts(run)}" for run in result.unfinished[:_MOST_UNFINISHED]]
    left = len(result.unfinished) - len(rows)
    return [*rows, f"And {left} more unfinished, which the summary lists."] if left else rows


def zone(result: Events) -> str:
    return f"times are UTC{times.local(result.events[-1].time):%z}"


def line(event: EventOut) -> str:
    actor = f"{event.actor} saw" if event.kind in LANDINGS else event.actor
    return f"#{event.number} {lines.when(event.time)} {actor} {event.kind} {subject(event)}{_about(event)}"


def _about(event: EventOut) -> str:
    words = f" {lines.clip(event.words, 100)!r}" if event.words and event.words != event.ref else ""
    return words + lines.aside(details(event))


def subject(event: EventOut) -> str:
    if event.kind.startswith(("workspace_", "command_", "credential_", "runner_")):
        return str(event.facts[event.kind.partition("_")[0]])
    if "entry" in event.facts:
        return f"{event.ref}.{event.facts['entry']}"
    names = [event.facts[name] for name in ("agent", "user", "holder") if name in event.facts]
    return event.ref or next(iter(names), "")


def details(event: EventOut) -> str:
    if event.kind in LANDINGS:
        return _of_a_landing(event)
    if event.kind == "land_refused":
        output = f"; the output is {event.facts['output']}" if "output" in event.facts else ""
        return f"sent back, for {CAUSES[event.facts['cause']]}{output}"
    parts = _of_work(event) if event.kind in (*WORK_KINDS, "instructions", "scope_widened") else _of_a_record(event)
    if event.as_owner:
        parts.append("as owner" if event.actor == OWNER else "unasked")
    return "; ".join(filter(None, parts))


def _of_a_landing(event: EventOut) -> str:
    main = lines.clip(event.main or "the main branch", 60)
    at = f" at {event.facts['commit'][:7]}" if "commit" in event.facts else ""
    if event.kind == "task_merged":
        return f"merged into {main}{at}"
    return f"reverted in {main}{at}" if "reverted" in event.facts else f"no longer in {main}"


def _git_flags(git: GitOut) -> str:
    return (" dirty" if git.dirty else "") + (", client-reported" if git.reported else "")


def _of_a_record(event: EventOut) -> list[str | None]:
    if event.kind in harness_events.KINDS:
        return [harness_events.details(event)]
    facts = event.facts
    changed = [name for name in facts.get("fields", ()) if name not in facts]
    git = event.git if event.git and event.git.head and not facts.get("imported") else None
    return [
        f"status {facts['status']}" if "status" in facts else facts.get("kind"),
        f"changed {', '.join(changed)}" if changed else None,
        f"revision {facts['revision']}" if facts.get("revision", 1) > 1 else None,
        f"back to revision {facts['reverted_to']}" if "reverted_to" in facts else None,
        event.target and f"{facts.get('relation', 'from' if event.kind == 'moved' else 'beside')} {event.target}",
        f"{facts['tier_before']} to {facts['tier']}" if "tier" in facts else None,
        f"member {facts['member']}" if "member" in facts else None,
        facts.get("range"),
        f"{in_words(facts['size'])} from {facts['source']}" if "source" in facts else None,
        "no longer" if facts.get("required") is False else None,
        *(f"{right} {lines.listed(facts[right], 100)}" for right in _RIGHTS if facts.get(right)),
        *(right for right in ("exec", "dispatch") if facts.get(right)),
        f"{facts['executor']} on {facts['runner']}" if "executor" in facts else facts.get("why"),
        f"by a {facts['decided_by']}" if "decided_by" in facts else None,
        f"native is {'on' if facts['native'] else 'off'}" if "native" in facts.get("fields", ()) else None,
        f"{facts['agent']}'s changes" if event.kind == "undone" else None,
        "imported" if facts.get("imported") else None,
        "of secrets" if "masked" in facts else None,
        f"at {(git.head or '')[:7]}{_git_flags(git)}" if git else None,
    ]


def _of_work(event: EventOut) -> list[str | None]:
    facts, git = event.facts, event.git
    verdicts = {"unmet": "failed", "unobserved": "unobserved"}
    asked = f" {lines.clip(event.question, 100)!r}" if event.question else ""
    commit = f" at {facts['commit'][:7]}" if "commit" in facts else ""
    return [
        facts.get("outcome") or facts.get("result"),
        f"failed: {', '.join(facts['failed'])}" if "failed" in facts else None,
        ", ".join(f"{facts[name]} {word}" for name, word in verdicts.items() if facts.get(name)),
        f"judged revision {facts['judged_revision']}{commit}" if "judged_revision" in facts else None,
        f"taken from {facts['takeover']}" if "takeover" in facts else None,
        f"resumed after {facts['resumed_from']}" if "resumed_from" in facts else None,
        None if facts.get("profile") == "routine" else facts.get("profile"),
        f"scope {lines.listed(event.scope, 60)}" if event.scope else None,
        f"answers {facts['question']}{asked}" if "question" in facts else event.target,
        f"next: {lines.clip(event.next_action, 80)}" if event.next_action else None,
        f"verify exit {facts['exit_code']} in {facts['duration_ms'] / 1000:.1f} s" if "exit_code" in facts else None,
        f"in {facts['workspace']}" if "workspace" in facts else None,
        facts["proof"].replace("_", " ") if facts.get("proof") in ("unverified", "no_code", "check_changed") else None,
        f"uncommitted, tree {facts['tree'][:7]}" if facts.get("uncommitted") and "tree" in facts else None,
        "to review" if event.kind == "task_finished" and facts.get("status") == "review" else None,
        f"at {lines.commit(git.branch, git.head)}{_git_flags(git)}" if git else "no git facts",
    ]


def _summary(result: Events, stories: list[Story], room: int | None) -> str:
    since = f" since {lines.when(result.since)}" if result.since else ""
    if not stories:
        return f"No work was recorded {lines.scope(result.project)}{since}."
    blocks = list(map(story, stories))
    shown = lines.fitting(blocks, room)
    tasks = counted(len(stories) + result.earlier, "task")
    text = [f"Work on {tasks} {lines.scope(result.project)}{since}:", *blocks[:shown]]
    if left := result.earlier + len(stories) - shown:
        text.append(f"{left:,} more. Narrow it with project, actor or since, or raise limit.")
    return "\n".join(text)


def story(found: Story) -> str:
    rows = [lines.item(found.task, width=100, tags=False)]
    if told := standing.sentence(found.task, 100):
        rows.append(
            f"Latest: {told}" + ("; ready to start" if found.task.ready and found.task.status == "todo" else "")
        )
    for event in found.events:
        if event.kind in LANDINGS:
            rows.append(f"{details(event)}, seen {age(event.time)}")
            continue
        is_plain = event.kind == "task_started" or (event.kind == "task_finished" and "entry" not in event.facts)
        about = f" ({details(event)})" if is_plain else _about(event)
        deed = _DEEDS.get(event.kind) or event.kind.removeprefix("task_").replace("_", " ")
        rows.append(f"{deed} by {event.actor}, {age(event.time)}{about}")
    if found.task.run and found.task.run.state != "ended":
        rows.append(work.whereabouts(found.task.run))
    totals = []
    if checkpoints := found.counts.get("checkpoint"):
        totals.append(counted(checkpoints, "checkpoint"))
    if refusals := found.counts.get("finish_refused"):
        totals.append(counted(refusals, "refused finish", "refused finishes"))
    if found.open_questions:
        totals.append(f"open questions: {', '.join(found.open_questions[:10])}")
    return "\n  ".join([*rows, "; ".join(totals)] if totals else rows)


@text_form
def validation(result: Validation) -> str:
    if result.fault:
        return f"The ledger is not valid. {result.fault} Compare the store with a backup."
    if result.all_read_at:
        return f"No fault in the ledger's {result.extent()}. `afterchat history --validate` reads them all."
    return f"The ledger is valid: {counted(result.events, 'event')}, head {result.events}:{result.head}"
