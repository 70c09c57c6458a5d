"""Each connected client, checked from the model's side."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from afterchat.clients import CLIENTS, committed_settings, probe, running, settings
from afterchat.clients.base import SERVER, Client, Entry
from afterchat.clients.editing.changes import Changes
from afterchat.errors import Refused, Unavailable
from afterchat.local.connections import RECALL_HOOKS
from afterchat.schemas.health import Finding

_OPENING = re.compile(r"# Briefing on (?P<project>\S+)(?P<facts>.*)\nYou are (?P<agent>[^\s,]+?)[,.] ")


def findings(top: Path, project: str | None, *, probing: bool) -> Iterator[Finding]:
    has_findings = False
    for client in CLIENTS.values():
        try:
            for finding in _check_client(client, top, project, probing):
                has_findings = True
                yield finding
        except Refused as error:
            has_findings = True
            report = client.fail if _names_us(client, top) else client.warn
            detail = str(error).partition(" Nothing was")[0]
            yield report("settings", detail, "Fix the file, or the client may ignore all of it.")
    if not has_findings:
        fix = f"Run `afterchat connect CLIENT`, for one of {', '.join(CLIENTS)}."
        yield Finding(name="clients", result="warn", detail="none is connected here", fix=fix)


def _names_us(client: Client, top: Path) -> bool:
    for place in client.places(top):
        for file in (client.servers_file(place), client.hooks_file(place)):
            with suppress(Refused):
                if SERVER in Changes().text(file):
                    return True
    return False


def _check_client(client: Client, top: Path, project: str | None, probing: bool) -> Iterator[Finding]:
    files = Changes()
    entries = client.entries(files, top)
    if not entries:
        for place in client.places(top):
            if client.hooks_in_force(files, place) or client.hooks_in_force(files, place, "tool"):
                detail = f"{client.hooks_file(place)} has the hook, but {client.servers_file(place)} has no server"
                yield client.fail("tools", detail, client.again("project"))
        return
    if committable := committed_settings.entry(client, top, files):
        detail = f"{committable.file} has one machine's paths, which break it for teammates and miss new worktrees"
        yield client.warn("settings", detail, f"{client.again('project')} It moves them to your personal files.")
    entry, *others = entries
    for other in others:
        if other.command == entry.command and other.connection:
            continue
        how = "hides the one" if other.name == entry.name else f"runs beside {other.name}"
        detail = f"the entry {entry.name} in {entry.file} {how} in {other.file}"
        yield client.warn("shadowing", detail, "Remove the entry that you do not want.")
    if entry.values.get("enabled") is False or entry.values.get("disabled") is True:
        yield client.fail("tools", f"the entry in {entry.file} is turned off", client.again(entry.scope))
    seen = yield from _check_server(client, entry, top, project)
    faults = [*client.unreadable(files, entry.place), *client.faults(files, entry, top)]
    yield from faults
    if client.is_always_lazy:
        yield _named_in_instructions(client, files, entry)
    elif not any(fault.name.endswith("loading") for fault in faults):
        yield client.passes("loading", "its settings put the tools in the first request")
    yield from _check_start_hook(client, files, entry, top, seen.briefing if seen else "")
    running_hooks = yield from _check_recall_hooks(client, files, entry, top)
    if probing and seen:
        yield from probe.findings(client, entry, top, seen.tools, has_prompt_hook="prompt" in running_hooks)


def _check_recall_hooks(client: Client, files: Changes, entry: Entry, top: Path) -> Generator[Finding, None, list[str]]:
    """Report the hooks that are neither there nor turned off. Give those that are there."""
    possible = [event for event in RECALL_HOOKS if client.hooks(files, entry.place, event) is not None]
    wanted = [event for event in possible if not entry.connection or entry.connection.wants(event)]
    there = [event for event in wanted if any(client.hooks_in_force(files, one, event) for one in client.places(top))]
    if lacking := [event for event in wanted if event not in there]:
        detail = f"these hooks are missing, so the model must think of searching by itself: {', '.join(lacking)}"
        yield client.warn("recall", detail, client.again(entry.scope))
    elif possible:
        states = [f"{event} {'on' if event in there else 'turned off'}" for event in possible]
        yield client.passes("recall", f"its hooks: {', '.join(states)}")
    return there


def _check_server(
    client: Client, entry: Entry, top: Path, project: str | None
) -> Generator[Finding, None, running.ServerAnswers | None]:
    again = client.again(entry.scope)
    if not entry.command:
        detail = f"the entry in {entry.file} is an address, so calls carry no folder and no git facts"
        yield client.warn("tools", detail, again)
        return None
    try:
        seen = running.as_a_client(entry, top)
    except (Refused, Unavailable) as error:
        # Where Afterchat itself has answered, it has said what to do.
        detail, _, fix = str(error).rpartition(". ")
        if not (detail and (isinstance(error, Unavailable) or "onnect" in fix)):
            detail, fix = str(error), again
        yield client.fail("tools", f"{entry.file}: {detail}", fix)
        return None
    yield client.passes("tools", f"the command in {entry.file} starts, and lists {len(seen.tools)} tools")
    opening = _OPENING.match(seen.briefing)
    reached = opening["project"] if opening and opening["project"] != "all" else None
    if other := settings.other_store(entry.settings):
        detail = f"writes go to {reached or 'no project'} in {other}, and this command uses {settings.our_store()}"
        fix = f"To use and check that one here, set `AFTERCHAT_SETTINGS={entry.settings}`."
        yield client.warn("project", detail, fix)
    elif not project:
        detail = "this folder has no project, so each write must name one"
        yield client.warn("project", detail, "Run `afterchat init`.")
    elif not opening or reached != project:
        detail = f"writes would go to {reached or 'no project'}, and this repository is {project}"
        yield client.fail("project", detail, again)
    elif opening["facts"].endswith("read only)"):
        fix = f"Run `afterchat agent grant {opening['agent']} --write {project}`."
        yield client.fail("project", f"it acts as {opening['agent']}, which may not write to {project}", fix)
    else:
        yield client.passes("project", f"writes go to {project}, as {opening['agent']}, in {settings.our_store()}")
    return seen


def _named_in_instructions(client: Client, files: Changes, entry: Entry) -> Finding:
    file = client.instructions_file(entry.place)
    if file and "`briefing`" not in files.text(file):
        detail = "the client hides tools until the model looks for them, and no instruction file names them"
        return client.fail("loading", detail, client.again(entry.scope))
    detail = f"the client hides tools until the model looks for them, so {file or 'the start hook'} names them"
    return client.warn("loading", detail, "If the model does not call briefing, tell it to.")


def _check_start_hook(client: Client, files: Changes, entry: Entry, top: Path, briefing: str) -> Iterator[Finding]:
    places = {client.hooks_file(place): place for place in client.places(top)}
    if client.hooks(files, entry.place, "session-start") is None:
        return
    again = client.again(entry.scope)
    commands = [command for place in places.values() for command in client.hooks_in_force(files, place)]
    if not commands:
        # Such a client's instruction file tells the model to ask for one.
        report = client.warn if client.is_always_lazy and client.instructions_file(entry.place) else client.fail
        yield report("briefing", "it has no start hook, so a chat begins with no briefing", again)
        return
    for matcher in filter(None, (client.start_matcher(files, place) for place in places.values())):
        yield client.fail("briefing", f"its start hook runs only on {matcher}, and not at every start", again)
    # A client runs the same command only once.
    if any(command != commands[0] for command in commands):
        fix = f"{again} Then remove any hook of Afterchat's that you wrote by hand."
        yield client.warn("briefing", "it has two start hooks, so a chat gets two briefings", fix)
    try:
        text = running.as_a_hook(commands[0], top)
    except Refused as error:
        text = str(error)
    if not text.startswith("# Briefing"):
        detail = f"the start hook gives no briefing: {text.partition(' Try its')[0][:300]}"
        yield client.fail("briefing", detail, again if briefing else "Fix the problem with its tools first.")
    elif briefing and text.splitlines()[:2] != briefing.splitlines()[:2]:
        yield client.fail("briefing", "the start hook and the tools have different stores, projects or agents", again)
    else:
        yield client.passes("briefing", f"the start hook gives {len(text.encode()):,} bytes")
