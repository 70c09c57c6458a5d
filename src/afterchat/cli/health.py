from contextlib import suppress
from typing import Any

import click

from afterchat.cli import options, output
from afterchat.cli.base import Command, ask
from afterchat.errors import AfterchatError, Forbidden, Invalid


def _diagnosis(full: bool) -> Any:
    if full:
        with suppress(Invalid):  # The server is from before that argument, and reads everything.
            return ask("diagnose", {"full": True})
    return ask("diagnose", {})


@click.command(cls=Command)
@click.option("--probe", is_flag=True, help="Also run each client against a mock model. This spends no tokens.")
@click.option("--full", is_flag=True, help="Read all of a large store too: every page, event and file.")
def doctor(probe: bool, full: bool) -> None:
    """Check the store and each connected AI client, and say how to fix any problem.

    For the store: its ledger, files, indexes and backups. For a client: its tools, project, agent, hooks and approvals.
    A large store is only sampled unless you pass --full. The exit code is 1 if a check fails.
    """
    from afterchat.clients import checks
    from afterchat.local import git, team_server
    from afterchat.schemas.health import Diagnosis, Finding

    project = None
    try:
        findings = _diagnosis(full).findings
    except Forbidden:
        findings = [Finding(name="store", result="warn", detail="it was not checked", fix="The owner can check it.")]
    except AfterchatError as error:
        detail, _, fix = str(error).rpartition(". ")
        findings = [Finding(name="store", result="fail", detail=detail or "it cannot be used", fix=fix)]
    if not any(one.result == "fail" and one.name in ("store", "ledger") for one in findings):
        project = ask("briefing", {"peek": True}).project
    findings += checks.findings(git.worktree(git.here()) or git.here(), project and project.ref, probing=probe)
    if advice := git.distrust(git.here()):
        findings.append(Finding(name="git", result="fail", detail="there is no checkout to work in", fix=advice))
    if team := team_server.unused(git.here()):
        findings.append(Finding(name="team", result="warn", detail=team.problem(), fix=team.advice()))
    is_healthy = all(one.result != "fail" for one in findings)
    output.show(Diagnosis(healthy=is_healthy, findings=findings))
    if not is_healthy:
        click.get_current_context().exit(1)


@click.command(cls=Command)
@options.project_or_all
def audit(project: str | None) -> None:
    """Report the memory's size and use, and each client's start-up cost in tokens.

    A record counts as opened once it is read in full, so one that recall gave whole may never count. Tokens are
    estimated at four bytes each, from the client's instruction files, Afterchat's tools and the briefing.
    """
    from afterchat.clients import costs
    from afterchat.local import git

    result = ask("audit", {"project": project})
    result.start_costs = list(costs.of_all(git.worktree(git.here()) or git.here()))
    output.show(result)
