"""What `init` finds in a repository and on this machine, and does after one yes."""

import os
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterchat import config, render
from afterchat.cli import connect, import_losses, import_resuming, importing
from afterchat.cli.import_words import command_for, short_path
from afterchat.cli.wording import WORDING
from afterchat.clients import CLIENTS, claude
from afterchat.clients.base import Client
from afterchat.clients.editing.changes import Changes
from afterchat.content.git import address
from afterchat.domain.vocabulary import some_of
from afterchat.errors import AfterchatError, Refused
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options
from afterchat.local import git, team_server
from afterchat.local.sources import Source, finding, trackers
from afterchat.local.sources.finding import Reading
from afterchat.schemas.folder_imports import FolderReport
from afterchat.schemas.imports import new_import_id
from afterchat.system import shell
from afterchat.text.plurals import counted

_SOURCES_IN_VIEW = 12


@dataclass
class Plan:
    project: str
    # The top of the checkout that the command runs in.
    top: Path
    readings: list[Reading] = field(default_factory=list)
    clients: list[Client] = field(default_factory=list)
    # The server to name for teammates.
    team: team_server.Team | None = None
    # What was found and is not part of the yes, each with its own command.
    aside: list[str] = field(default_factory=list)

    def has_work(self) -> bool:
        return bool(self.readings or self.clients or self.team)

    def lines(self) -> list[str]:
        sources = [f"  {_named(one.source)}: {_counts(one.backlog)}" for one in self.readings if one.backlog]
        if len(sources) > _SOURCES_IN_VIEW + 1:
            more = len(sources) - _SOURCES_IN_VIEW
            sources[_SOURCES_IN_VIEW:] = [f"  and {more:,} more, which `afterchat init --json` lists"]
        lines = ["To import:", *sources] if sources else []
        if self.clients:
            titles = ", ".join(client.title for client in self.clients)
            lines.append(f"To connect: {titles} (changes only your personal settings)")
        if self.team:
            lines.append(f"To write: {team_server.FILE}. Once committed, it points teammates to {self.team.url}")
        if self.aside:
            lines += ["Also found:" if lines else "Found:", *(f"  {line}" for line in self.aside)]
        return lines

    def commands(self) -> list[str]:
        # The command for a folder would also read its other files.
        whole = [one.source for one in self.readings if not one.source.only]
        return [*map(command_for, whole), *(f"afterchat connect {client.name}" for client in self.clients)]

    def question(self) -> str:
        steps = {"import": self.readings, "connect": self.clients, "write": self.team}
        *first, last = [verb for verb, things in steps.items() if things]
        return f"{', '.join(first)} and {last} these?".capitalize() if first else f"{last.capitalize()}?"

    def as_json(self) -> dict[str, Any]:
        sources = [
            {
                "path": short_path(one.source.path),
                "kind": one.source.kind,
                "records": len(one.backlog.records),
            }
            for one in self.readings
            if one.backlog
        ]
        clients = [client.name for client in self.clients]
        return {"sources": sources, "clients": clients, "commands": self.commands(), "notices": self.aside}


@dataclass
class Outcome:
    report: FolderReport | None = None
    connected: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def has_failed(self) -> bool:
        return bool(self.failures or (self.report and self.report.left_out))

    def lines(self) -> list[str]:
        with WORDING.in_use():
            imported = [render.text(self.report)] if self.report else []
        return [*imported, *self.notices, *self.failures]

    def as_json(self) -> dict[str, Any]:
        imported = self.report and self.report.model_dump(mode="json")
        return {"imported": imported, "connected": self.connected, "notices": self.notices, "failures": self.failures}


def survey(project: str, top: Path, *, is_new: bool) -> Plan:
    """Find what there is to do. It writes nothing, and asks nothing of the network but the store."""
    plan = Plan(project, top)
    # A linked worktree has one branch's unfinished state, and lacks the files that git ignores.
    main = git.top_folder(top)
    checkout = main if main and (main / ".git").is_dir() else top
    sources = _sources(plan, checkout)
    readings = list(finding.read_all(sources, Options()))
    for reading in readings:
        if reading.error:
            plan.aside.append(f"{_named(reading.source)}: {WORDING.of(importing.why_left_out(reading))}")
        elif reading.backlog and (is_new or _is_to_import(reading, plan)):
            plan.readings.append(reading)
    if not is_new:
        plan.aside += import_losses.at(checkout, project, sources, readings).as_advice()
    origin = address(git.run(top, "remote", "get-url", "origin") or "") or ""
    if origin.startswith("github.com/") and shell.which("gh"):
        plan.aside.append(f"{origin}: `afterchat import github` fetches its issues with your `gh`.")
    plan.clients = [client for client in CLIENTS.values() if client.is_installed() and not _is_connected(client, top)]
    url = config.server_url() or config.public_url()
    if url and not os.path.lexists(top / team_server.FILE):
        plan.team = team_server.Team(url, project)
    return plan


def has_a_client() -> bool:
    return any(client.is_installed() for client in CLIENTS.values())


def carry_out(plan: Plan) -> Outcome:
    """Take each step, whichever of the others fail."""
    outcome = Outcome()
    if plan.readings:
        try:
            with import_resuming.attempt(str(plan.top), plan.project, dry_run=False) as attempt:
                outcome.report = importing.import_all(
                    plan.readings, plan.project, None, attempt.import_id, dry_run=False
                )
            outcome.report.notices += attempt.notices
        except AfterchatError as error:
            outcome.failures.append(f"The import stopped: {WORDING.of(str(error))} Then run `afterchat init` again.")
    for client in plan.clients:
        try:
            lines = connect.with_defaults(client, plan.top)
        except AfterchatError as error:
            again = f"Then run `afterchat connect {client.name}`."
            outcome.failures.append(f"{client.title} is not connected: {WORDING.of(str(error))} {again}")
        else:
            outcome.connected.append(client.name)
            outcome.notices.append("\n- ".join(lines))
    if outcome.connected:
        outcome.notices.append("Next, start a new chat in this repository.")
    if plan.team:
        try:
            team_server.write(plan.top, plan.team)
        except Refused as error:
            outcome.failures.append(str(error))
        else:
            outcome.notices.append(f"Commit {team_server.FILE}, unless that address is a secret. It holds no token.")
    return outcome


def _sources(plan: Plan, checkout: Path) -> list[Source]:
    sources = finding.in_repository(checkout)
    memory = Source(claude.memory_folder(plan.top), trackers.CLAUDE_MEMORY)
    if not any(memory.path.glob("*.md")) or any(one.path == memory.path.resolve() for one in sources):
        return sources
    if config.server_url() or config.database_url():
        command = command_for(memory)
        plan.aside.append(f"{memory.kind} is personal, and others may read this store. `{command}` imports it.")
        return sources
    return [*sources, memory]


def _is_to_import(reading: Reading, plan: Plan) -> bool:
    """Whether it only adds records. This clone may be behind the one from which the source was last imported."""
    command = command_for(reading.source)
    try:
        # An import renames and masks what it is given.
        preview = importing.import_all([deepcopy(reading)], plan.project, None, new_import_id(), dry_run=True)
    except AfterchatError as error:
        plan.aside.append(f"{_named(reading.source)}: {WORDING.of(str(error))} Then run `{command}`.")
        return False
    if reading.backlog:
        reading.backlog.known_as = preview.source or ""
    if preview.missing:
        refs = some_of(preview.missing, _SOURCES_IN_VIEW)
        plan.aside.append(f"{_named(reading.source)} no longer has {refs}. `{command}` says how to remove them.")
    if preview.updated or preview.unlinked or preview.clashes:
        plan.aside.append(f"{_named(reading.source)} has changed since it was imported. `{command}` updates it.")
        return False
    return bool(preview.tasks or preview.notes or preview.comments or preview.links or preview.left_out)


def _is_connected(client: Client, top: Path) -> bool:
    try:
        return bool(client.entries(Changes(), top))
    except Refused:  # Connecting it will say what is wrong with its files.
        return False


def _named(source: Source) -> str:
    return f"{short_path(source.path)} ({source.kind})"


def _counts(backlog: Backlog) -> str:
    tasks = [one for one in backlog.records if one.type == "task"]
    decisions = sum(one.type == "note" and bool(one.standing or one.kind == "decision") for one in backlog.records)
    counts = {"task": len(tasks), "decision": decisions, "note": len(backlog.records) - len(tasks) - decisions}
    return ", ".join(counted(number, noun) for noun, number in counts.items() if number)
