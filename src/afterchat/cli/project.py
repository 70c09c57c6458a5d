import json
import re
import sys
import unicodedata
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from afterchat.cli import base, options, output, reading
from afterchat.cli.base import Command, Group, ask, caller, run, store
from afterchat.cli.flags import shared
from afterchat.errors import Refused

if TYPE_CHECKING:
    from afterchat.cli.adoption import Plan
    from afterchat.schemas.projects import Bound

_RULE_TITLE = "Guard against drift"
_RULE = """\
- Recheck the premise before building on a saved note. It may be old, or wrong.
- "Can" is not "should".
- Prefer the boring way.
- Add no infrastructure without a pain that it cures.
- Argue with the owner when you think that they are wrong."""
_name = click.option("--name", help="The project's full name.")
_description = options.text("--description", help="What the project is.")


@click.command(cls=Command)
@click.argument("key", required=False)
@_name
@click.option("--rebind", is_flag=True, help="Move this repository here from the project that it now uses.")
@click.option("--drift-rule/--no-drift-rule", default=None, help="Pin a rule that tells models to question old notes.")
@click.option("-y", "--yes", is_flag=True, help="Import and connect everything found, without asking.")
@click.option("--ignore-server", is_flag=True, help="Use your own store, even if the repository names a team server.")
def init(
    key: str | None, name: str | None, rebind: bool, drift_rule: bool | None, yes: bool, ignore_server: bool
) -> None:
    """Set up this git repository: create its project, import its tasks and notes, and connect your AI clients.

    The command shows the decision records, task lists, memory files, trackers and clients that it finds, and asks once.
    In a script it imports and connects nothing unless you pass --yes. The repository's subfolders, worktrees and clones
    all use the same project.

    KEY is 2-10 letters or digits, such as SHOP in the task ref SHOP-12. The default comes from the folder's name.
    """
    from afterchat.cli import adoption
    from afterchat.local import commit_sync, git, team_server

    top = git.top_of(git.here())
    team = team_server.unused(top)
    if team and not ignore_server:
        raise Refused(team.notice())
    bound = _bind(key, name, rebind=rebind)
    if team:
        team_server.decline(top, team)
    if not shared("json"):
        output.show(bound)
    # So that the web app and hosted chats have them before any search is made here.
    commit_sync.keep_up(store(), caller(writes=False), git.here())
    plan = adoption.survey(bound.ref, top, is_new=bound.outcome == "created")
    outcome = adoption.carry_out(plan) if _is_agreed(plan, yes=yes) else None
    if shared("json"):
        adopted = {"found": plan.as_json(), "adopted": outcome and outcome.as_json()}
        click.echo(json.dumps(bound.model_dump(mode="json") | adopted))
    elif outcome:
        output.echo("\n".join(["", *outcome.lines()]))
    if bound.outcome == "created" and not shared("json") and not adoption.has_a_client():
        output.echo("No AI client was found. After you install one, run `afterchat init` again.", err=True)
    if drift_rule or (drift_rule is None and bound.outcome == "created"):
        # One question is enough.
        _offer_rule(bound.ref, is_wanted=bool(drift_rule), may_ask=_can_ask() and not (yes or plan.has_work()))
    if outcome and outcome.has_failed():
        click.get_current_context().exit(1)


def _bind(key: str | None, name: str | None, *, rebind: bool) -> "Bound":
    from afterchat.domain import repositories
    from afterchat.local import checkouts, git

    top = git.top_folder(git.here())
    folder = top.name.encode(errors="replace").decode() if top else ""
    arguments = {"key": key, "name": name or folder, "suggested_key": _key_from(folder), "rebind": rebind}
    arguments["repository"] = repositories.clone_address(git.run(git.here(), "remote", "get-url", "origin") or "")

    def bind(question: str | None) -> Any:
        who = caller(writes=False, question=question)
        with checkouts.identified(git.here(), afresh=rebind) as checkout:
            return store().call(replace(who, checkout=checkout), "bind_project", arguments)

    bound: Bound = base.with_consent(bind)
    # There is a notice if the address was not recorded, which takes an admin's consent.
    is_unrecorded = bound.notices and bound.policy and not bound.policy.repository
    question = f"Let {bound.ref}'s workspaces clone {arguments['repository']} for each task?"
    if is_unrecorded and _can_ask() and click.confirm(question, default=True, err=True):
        arguments["rebind"] = False
        bound = bind("").model_copy(update={"outcome": bound.outcome})
    return bound


def _is_agreed(plan: "Plan", *, yes: bool) -> bool:
    """Show what was found, and ask. Without a yes, name the commands that would do it."""
    if shared("json"):
        return yes and plan.has_work()
    # Whoever is asked must see it.
    is_redirected = _can_ask() and not sys.stdout.isatty()
    if lines := plan.lines():
        output.echo("\n".join(["", *lines]), err=is_redirected)
    if not plan.has_work():
        return False
    if yes or (_can_ask() and click.confirm(plan.question(), default=True, err=True)):
        return True
    output.echo("Nothing was imported or connected. To do all of this, run `afterchat init --yes`.")
    if commands := plan.commands():
        output.echo("\n  ".join(["Or run only the steps that you want:", *commands]))
    return False


def _can_ask() -> bool:
    at_a_terminal = sys.stdin.isatty() and sys.stderr.isatty() and not base.is_agent()
    return at_a_terminal and not (shared("json") or shared("as_owner"))


def _offer_rule(project: str, *, is_wanted: bool, may_ask: bool) -> None:
    if not is_wanted and not may_ask:
        output.echo("Optional: `afterchat init --drift-rule` tells every chat to question old notes.", err=True)
        return
    answer = "y"
    if not is_wanted:
        output.echo(
            f"\nOptional: add this rule to every chat's briefing. It tells models to check old notes and to keep "
            f"things simple.\n\n{_RULE_TITLE}\n{_RULE}\n",
            err=True,
        )
        answers = click.Choice(["y", "n", "e", "yes", "no", "edit"], case_sensitive=False)
        answer = click.prompt("Add this rule? (yes, no, edit)", "y", type=answers, show_choices=False, err=True)[0]
    body = (click.edit(_RULE, extension=".md", require_save=False) or "") if answer == "e" else _RULE
    pinned = ask("list_items", {"project": project, "tier": "pinned"}).items
    if answer != "n" and body.strip() and all(note.title != _RULE_TITLE for note in pinned):
        note = {"project": project, "title": _RULE_TITLE, "body": body.strip(), "kind": "rule", "tier": "pinned"}
        # At a terminal they have just asked for it, or said yes.
        ref = ask("create_note", note, question="").ref
        output.echo(f"{ref} is pinned. `afterchat note edit {ref} --edit` changes it.", err=True)


def _key_from(folder: str) -> str | None:
    from afterchat.domain import refs

    plain = unicodedata.normalize("NFKD", folder).encode("ascii", "ignore").decode().upper()
    words = re.findall("[A-Z][A-Z0-9]*", plain)
    candidates = ["".join(words), *(word for word in words if len(word) > 2), "".join(words)[:10]]
    return next((key for key in candidates if refs.is_key(key) and key not in (*refs.RESERVED_KEYS, refs.GLOBAL)), None)


@click.group(cls=Group)
def project() -> None:
    """Projects: where tasks and notes live."""


@project.command(runs="create_project")
@click.argument("key")
@_name
@_description
def add(**arguments: Any) -> None:
    """Create a project that is bound to no repository."""
    run("create_project", arguments)


@project.command("list")
@options.limit
@options.cursor
def list_(**arguments: Any) -> None:
    """List projects."""
    run("list_items", {"type": "project", **arguments})


@project.command("set")
@options.ref_argument("key", "project")
@_name
@_description
@click.option("--verify", metavar="CMD", help="The shell command that must pass before a task is completed.")
@click.option("--setup", metavar="CMD", help="The shell command that prepares a new checkout, such as `npm ci`.")
@click.option(
    "--verify-minutes", type=float, metavar="N", help="The timeout of the verify and setup commands. Initially 60."
)
@click.option("--require-proof/--no-require-proof", default=None, help="Never close a task unverified.")
@click.option("--require-review/--no-require-review", default=None, help="Have every finished task reviewed.")
@click.option("--idle-hours", type=float, metavar="N", help="Hours of silence after which a claim lapses. Initially 2.")
@click.option("--main-branch", metavar="NAME", help="The branch into which work is merged. By default git is asked.")
@click.option("--repository", metavar="URL", help="The URL that workspaces clone. `init` sets it from origin.")
@options.several(
    "--credential", "credentials", metavar="NAME", help="A credential that a task's workspace needs. Replaces the list."
)
@options.several("--clear", metavar="FIELD", help="A setting to remove, such as verify or repository.")
def set_(**arguments: Any) -> None:
    """Change a project's name, description, checks or workspace settings."""
    run("update_project", arguments)


project.add_command(reading.show)
