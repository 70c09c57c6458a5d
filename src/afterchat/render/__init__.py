"""Results as compact text, for models and for the command line."""

from afterchat.messages import worded
from afterchat.render import (
    actors,
    audit,
    briefing,
    files,
    harness,
    history,
    lists,
    overview,
    records,
    reports,
    runbook,
    work,
    workspaces,
)
from afterchat.schemas.agents import AgentOut, Agents, Enlisted, Issued
from afterchat.schemas.audit import Audited
from afterchat.schemas.base import Out
from afterchat.schemas.copies import Copied
from afterchat.schemas.credentials import CredentialOut, Rotated
from afterchat.schemas.files import Excerpt, SignedLink
from afterchat.schemas.harness import HarnessRun, HarnessRuns
from afterchat.schemas.health import Diagnosis
from afterchat.schemas.history import Events, Validation
from afterchat.schemas.imports import ImportMatch, ImportReport
from afterchat.schemas.overview import News, Pulse, Waiting
from afterchat.schemas.people import OfferOut, Offers, UserOut, Users
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.reading import BriefingOut, Got, Listing
from afterchat.schemas.records import Purged, Saved
from afterchat.schemas.search import Found, Reindexed
from afterchat.schemas.undo import Undone
from afterchat.schemas.work import Checked, Contract, Finished, Logged, Runbook, Verifying
from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.schemas.workspaces import CommandOut, HeldCommands, Invitation, RunnerOut, WorkspaceOut, Written


def text(result: Out, room: int | None = None) -> str:
    """With `room`, at most so many characters, ending with what was left out and how to get it."""
    if notices := getattr(result, "notices", None):
        result = result.model_copy(update={"notices": list(map(worded, notices))})
    match result:
        case BriefingOut():
            return briefing.briefing(result)
        case News():
            return overview.news(result)
        case Waiting():
            return overview.waiting(result)
        case Pulse():
            return result.mark
        case HarnessRun():
            return harness.run(result)
        case HarnessRuns():
            return harness.runs(result)
        case Got():
            return records.got(result, room)
        case Saved():
            return records.saved(result)
        case Excerpt():
            return files.excerpt(result, room)
        case SignedLink():
            return result.url
        case Runbook():
            return runbook.runbook(result, room)
        case Logged():
            return work.logged(result)
        case Finished():
            return work.finished(result)
        case Checked():
            return work.checked(result)
        case Verifying():
            return work.verifying(result)
        case Contract():
            return f"{result.task}: {work.policy(result.policy)}"
        case Diagnosis():
            return work.diagnosis(result)
        case CommandOut():
            return workspaces.command(result)
        case WorkspaceOut():
            return workspaces.workspace(result)
        case RunnerOut():
            return workspaces.runner(result)
        case Invitation():
            return workspaces.invitation(result)
        case Written():
            return workspaces.written(result)
        case HeldCommands():
            return workspaces.held(result)
        case WorkspaceSettings():
            return workspaces.settings(result)
        case CredentialOut():
            return workspaces.credential(result)
        case Rotated():
            return workspaces.rotated(result)
        case Listing():
            return lists.listing(result, room)
        case Found():
            return lists.found(result, room)
        case Events():
            return history.events(result, room)
        case Validation():
            return history.validation(result)
        case ProjectOut():
            return reports.project_saved(result)
        case AgentOut():
            return actors.agent(result)
        case Agents():
            return "\n".join(map(actors.agent, result.agents)) or "No agents yet. `afterchat agent add` adds one."
        case Audited():
            return audit.audit(result)
        case Enlisted():
            return result.agent
        case Issued():
            return actors.issued(result)
        case UserOut():
            return actors.user(result)
        case Users():
            return "\n".join(map(actors.user, result.users))
        case Offers():
            return actors.offers(result)
        case OfferOut():
            return actors.answered(result)
        case Undone():
            return actors.undone(result)
        case ImportReport():
            return reports.imported(result)
        case ImportMatch():
            return reports.import_match(result)
        case Copied():
            return reports.copied(result)
        case Purged():
            return reports.purged(result)
        case Reindexed():
            return reports.reindexed(result)
    raise TypeError(f"No text form for {type(result).__name__}.")
