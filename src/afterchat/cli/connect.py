import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from afterchat import config
from afterchat.cli import output
from afterchat.cli.base import Command, ask
from afterchat.cli.flags import shared
from afterchat.cli.serving import at_the_server
from afterchat.errors import Refused

if TYPE_CHECKING:
    from afterchat.clients.base import Client, Scope
    from afterchat.clients.connect import SetUp
    from afterchat.clients.editing.changes import Changes

# Named here, so that --help loads none of them.
_LOCAL = ("claude", "codex", "gemini", "opencode", "cursor", "vscode", "vibe")
_HOSTED = ("chatgpt", "claude-ai")


class _Connected(NamedTuple):
    agent: str
    is_applied: bool
    outcome: str
    notices: list[str]


@click.command(cls=Command)
@click.argument("client", type=click.Choice([*_LOCAL, *_HOSTED], case_sensitive=False), metavar="CLIENT")
@click.option(
    "--scope",
    type=click.Choice(["project", "user"]),
    default="project",
    help="This repository with its worktrees (the default), or all your folders.",
)
@click.option("--stop-hook/--no-stop-hook", default=None, help="Ask a model that stops mid-task for a handover.")
@click.option("--prompt-hook/--no-prompt-hook", default=None, help="Give the model notes on its goal. Default: on.")
@click.option("--tool-hook/--no-tool-hook", default=None, help="Give the model notes on its files. Default: on.")
@click.option("--subagent-hook/--no-subagent-hook", default=None, help="Give subagents the pinned notes. Default: on.")
@click.option("--trust", is_flag=True, help="For gemini: skip its confirmations. `gemini -p` needs this.")
@click.option("--remove", is_flag=True, help="Undo the connection, and leave your other settings.")
@click.option("--dry-run", is_flag=True, help="Only show the change.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask at the terminal.")
@click.option("--url", help="For a hosted chat. Default: where Afterchat was last served.")
def connect(client: str, scope: "Scope", remove: bool, url: str | None, **options: bool | None) -> None:
    """Connect an AI client, so that its model has the tools and the briefing from its first request.

    CLIENT is claude, codex, gemini, opencode, cursor, vscode or vibe. For chatgpt and claude-ai, it checks the public
    address and prints the steps. With AFTERCHAT_URL, the client uses that server.

    Your comments and other entries in the client's files are kept. If a file cannot be parsed, nothing is changed. In a
    script the command does not ask. If the repository's own files, such as .mcp.json, have an entry with one machine's
    paths, that entry moves to your personal files.

    With --scope user and AFTERCHAT_URL, your own token is saved in the private settings file until you pass --remove.
    """
    if client in _HOSTED:
        _hosted(client, url)
        return
    from afterchat.clients import CLIENTS
    from afterchat.clients.connect import SetUp
    from afterchat.local import git

    top = git.worktree(git.here())
    if not top and scope == "project":
        git.require_trust(git.here())
        raise Refused("This folder is not in a git repository. Run this in one, or pass --scope user.")
    change = _remove if remove else _add
    change(SetUp(CLIENTS[client], top or git.here(), scope), options)


def with_defaults(client: "Client", top: Path) -> list[str]:
    """Connect a client to this repository without a question, and give what to tell the person."""
    from afterchat.clients.connect import SetUp

    options: dict[str, bool | None] = dict.fromkeys(("stop_hook", "prompt_hook", "tool_hook", "subagent_hook", "trust"))
    done = _connect(SetUp(client, top, "project"), options, is_agreed=lambda: True)
    return [done.outcome, *done.notices]


def _add(set_up: "SetUp", options: dict[str, bool | None]) -> None:
    from afterchat.clients import settings

    done = _connect(set_up, options, is_agreed=lambda: _is_agreed(set_up.files, options))
    store = f"It uses {settings.our_store()}."
    if not config.uses_warm_process():
        store += " Its hooks and chats use no warm process, since AFTERCHAT_WARM is off here."
    lines = [done.outcome, store, *done.notices, "`afterchat doctor --probe` checks what its model is really sent."]
    _report(set_up.files, lines, agent=done.agent, applied=done.is_applied)


def _connect(set_up: "SetUp", options: dict[str, bool | None], is_agreed: Callable[[], bool]) -> _Connected:
    from afterchat.clients import settings
    from afterchat.clients.launch import Launch

    client, changes = set_up.client, set_up.files
    if config.bucket() and not config.server_url():
        raise Refused(
            "This store keeps its files in a bucket, whose keys are not given to clients. Connect through its server: "
            "set AFTERCHAT_URL and AFTERCHAT_TOKEN, and run this again."
        )
    old = set_up.settings_in_use()
    if other := settings.other_store(old):
        raise Refused(
            f"{client.title} is connected to {other}, and this command would use {settings.our_store()}. To keep the "
            f"first, run this with `AFTERCHAT_SETTINGS={old}`. To switch, first run it with --remove."
        )
    key = None
    if set_up.scope == "project":
        if not (project := ask("briefing", {"peek": True}).project):
            raise Refused("This repository has no project yet. Run `afterchat init` first.")
        key = project.ref
    file = settings.path_for(client.name, key)
    asked = {"client": client.name, "project": key, "needs_token": bool(config.server_url())}
    asked |= {"token": settings.saved(file).get("AFTERCHAT_TOKEN")}
    enlisted = ask("enlist_client", asked)
    stop_hook = set_up.has_stop_hook() if options["stop_hook"] is None else options["stop_hook"]
    wishes = {
        "prompt": options["prompt_hook"],
        "tool": options["tool_hook"],
        "subagent-start": options["subagent_hook"],
    }
    how = Launch(enlisted.agent, file, stop_hook, bool(options["trust"]), turned_off=set_up.turned_off(wishes))
    set_up.add(how)
    if is_applied := is_agreed():
        enlisted = ask("enlist_client", asked | {"apply": True})
        settings.save(file, how.agent, enlisted.token or config.token())
        changes.make()
    writes = f"which writes to {key}" if key else "which writes to the project of the folder that it is started in"
    state = "would be connected"
    if is_applied:
        state = "is connected" if changes.paths else "was connected already"
    outcome = f"{client.title} {state}, as the agent {how.agent}, {writes}."
    return _Connected(how.agent, is_applied, outcome, [*enlisted.notices, *set_up.notices(how)])


def _remove(set_up: "SetUp", options: dict[str, bool | None]) -> None:
    from afterchat.clients import settings

    client, changes = set_up.client, set_up.files
    file = set_up.settings_in_use()
    set_up.remove()
    if not changes.paths:
        other = "user" if set_up.scope == "project" else "project"
        where = "in this repository" if set_up.scope == "project" else "for all your folders"
        line = f"{client.title} is not connected {where}. If you connected it with --scope {other}, pass that."
        _report(changes, [line], applied=False)
        return
    if is_applied := _is_agreed(changes, options):
        changes.make()
    values = settings.saved(file) if file else {}
    agent = values.get("AFTERCHAT_AGENT", "NAME")
    holds = f" and its token in {file}" if "AFTERCHAT_TOKEN" in values else ""
    stays = f"Its agent{holds} will stay, for other clones. `afterchat agent revoke {agent}` removes its access."
    if set_up.scope == "user":
        stays = "Its agents stay; `afterchat agent list` shows them. Its private file of settings goes too."
        if is_applied and file and file.parent == settings.path_for(client.name, None).parent:
            file.unlink(missing_ok=True)
    line = f"{client.title} {'is' if is_applied else 'would be'} disconnected."
    _report(changes, [line, stays, *set_up.to_commit()], applied=is_applied)


def _is_agreed(changes: "Changes", options: dict[str, bool | None]) -> bool:
    if changes.paths and not shared("json"):
        output.echo(changes.diff().encode(errors="replace").decode() + "\n")
    if changes.paths and sys.stdin.isatty() and not (options["dry_run"] or options["yes"] or shared("as_owner")):
        click.confirm("Make this change?", default=True, abort=True, err=True)
    return not options["dry_run"]


def _report(changes: "Changes", lines: list[str], **facts: object) -> None:
    if shared("json"):
        files = list(map(str, changes.paths))
        click.echo(json.dumps({**facts, "files": files, "diff": changes.diff(), "notices": lines}))
    else:
        output.echo("\n- ".join(lines))


def _hosted(client: str, url: str | None) -> None:
    from afterchat.clients import hosted
    from afterchat.schemas.health import Diagnosis

    if url:
        url = config.origin(url, "--url")
    url = url or config.public_url() or config.server_url() or at_the_server("/").rstrip("/")
    findings = list(hosted.findings(url))
    is_healthy = all(one.result == "pass" for one in findings)
    steps = [step.format(url=url) for step in hosted.STEPS[client]]
    output.show(Diagnosis(healthy=is_healthy, findings=findings, steps=steps))
    if not is_healthy:
        click.get_current_context().exit(1)
