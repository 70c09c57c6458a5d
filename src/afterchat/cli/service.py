import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from afterchat import config
from afterchat.cli import base, dispatch, harness, runner, serving
from afterchat.cli.base import Group
from afterchat.cli.flags import shared
from afterchat.errors import Invalid, NotFound, Refused

_COMMANDS = {"serve": serving.serve, "runner": runner.start, "dispatch": dispatch.dispatch}
# A dispatcher gives its jobs half a minute, and a server gives its calls one.
_STOP_S = 120


@click.group(cls=Group)
def service() -> None:
    """Keep a server, a runner or a dispatcher running, with systemd or launchd."""


@service.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", help="Default: serve, runner or dispatch-PROJECT. A service of that name is replaced.")
@click.option("--system", is_flag=True, help="Start at boot as a system service, under your account.")
@click.option(
    "--env", "named", multiple=True, metavar="NAME", help="Also pass this variable, such as an API key. Repeatable."
)
@click.option("--print", "prints", is_flag=True, help="Only print the file, without its secrets.")
@click.argument("kind", type=click.Choice(list(_COMMANDS)))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def install(
    name: str | None, system: bool, named: tuple[str, ...], prints: bool, kind: str, arguments: tuple[str, ...]
) -> None:
    """Write a service's file, and say how to start it.

    ARGUMENTS are those of `serve`, `runner start` or `dispatch`. The service gets this shell's PATH and AFTERCHAT_
    settings. A dispatcher spends its budget once: install it again for a new one.
    """
    from afterchat.clients import launch
    from afterchat.services import environment, installing
    from afterchat.services.service import Service, night_file

    manager = installing.manager_for(_checked_name(name or kind), is_system=system)
    words = list(arguments[1:] if kind == "runner" and arguments[:1] == ("start",) else arguments)
    given = _parsed(kind, words)
    _require_a_person(prints)
    variables, secrets = environment.for_a_service(named)
    folder = Path.home()
    notes = []
    if kind == "serve":
        command = ["serve", *words]
        notes.append("To sign in to the web app, run `afterchat user link`.")
    elif kind == "runner":
        command = ["runner", "start", *_runner_arguments(words, prints)]
    else:
        project = _check_dispatcher(given, prints)
        manager = installing.manager_for(name or f"dispatch-{project.lower()}", is_system=system)
        command = ["dispatch", "--service", str(night_file(manager)), *words]
        folder = Path.cwd()
        notes.append("If a role needs a variable, such as an API key, install it again with --env NAME.")
        if given["max_cost"] or given["max_minutes"]:
            notes.append("The budget is spent once, even across reboots. For a new budget, install and start it again.")
    stop_s = _STOP_S + round(given.get("drain", 0))
    wanted = Service([*launch.program(), *command], folder, variables, secrets, stop_s)

    if prints:
        text = manager.files(replace(wanted, secrets={}))[0].text
        _show({"file": str(manager.path), "text": text, "left_out": list(secrets)}, [text.rstrip("\n")])
        if secrets:
            click.echo(f"Left out, since they may be secret: {', '.join(secrets)}.", err=True)
        return
    done = "Replaced" if manager.path.exists() else "Wrote"
    as_root = installing.install(manager, wanted)
    steps = {**manager.how_to_run(), "Stop it": manager.how_to_stop()}
    lines = [f"{done} {manager.path}. Nothing was started."]
    if as_root:
        steps = {"Put it in place": " && ".join(as_root), **steps}
        lines = [f"Only root may write {manager.path}, so the service is not installed yet."]
    lines += [f"{purpose}:\n  {step}" for purpose, step in steps.items()]
    _show({"name": manager.name, "file": str(manager.path), "steps": steps}, lines + notes)


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise Invalid("--name takes up to 60 lowercase letters, digits, hyphens and underscores.")
    return name


def _parsed(kind: str, words: list[str]) -> dict[str, Any]:
    """Read the arguments as the service will, so that a mistake shows now and not in a log."""
    try:
        given = _COMMANDS[kind].make_context(kind, list(words), click.get_current_context()).params
    except click.NoSuchOption as error:
        raise Invalid(f"{error.format_message()} The options of `service install` go before `{kind}`.") from None
    if given.get("token"):
        raise Invalid("A token does not belong in a service. Run `afterchat runner start` with it once, then omit it.")
    if given.get("demo") or given.get("dry_run"):
        raise Invalid(
            "A service takes no --demo or --dry-run. To see its file, use `afterchat service install --print`."
        )
    return given


def _require_a_person(prints: bool) -> None:
    if base.is_agent() and not prints:
        raise Refused("A service acts as a person, and this shell is an agent's. Ask them, or pass --as-owner.")
    if os.environ.get("SUDO_USER") and os.environ.get("USER") == "root":
        raise Refused("Under sudo, the service would use root's account and store. Run this without sudo.")


def _runner_arguments(words: list[str], prints: bool) -> list[str]:
    """Check that the runner can start, and make each --root absolute."""
    if not (prints or (config.home() / "runner" / "identity.json").exists()):
        raise Refused(
            "This machine is not enrolled. Run `afterchat runner enroll NAME` on the server, and run the command that "
            "it prints here, once. Then install the service."
        )
    absolute = []
    for before, word in zip(["", *words], words, strict=False):
        if before == "--root":
            absolute.append(str(Path(word).absolute()))
        elif word.startswith("--root="):
            absolute.append(f"--root={Path(word.removeprefix('--root=')).absolute()}")
        else:
            absolute.append(word)
    return absolute


def _check_dispatcher(given: dict[str, Any], prints: bool) -> str:
    """Check the orders, and ask now what a service could not ask. Returns the project's key."""
    from afterchat.dispatch import orders

    options = {name: value for name, value in given.items() if name not in ("refs", "routes", "dry_run", "night_file")}
    with harness.open_desk() as desk:
        told = orders.checked(desk, list(given["refs"]), list(given["routes"]), options)
        if not prints:
            orders.enlist(desk, told)
            orders.warn(desk, told)
    return told.selection.project


@service.command("list")
def list_() -> None:
    """List the services that are installed, with their files and commands."""
    from afterchat.services import installing

    items = []
    for manager in installing.installed():
        try:
            command = manager.command()
        except PermissionError:
            command = "Only root may read it."
        items.append({"name": manager.name, "system": manager.is_system, "file": str(manager.path), "command": command})
    lines = [f"{one['name']}: {one['file']}\n  {one['command']}" for one in items]
    _show({"items": items}, lines or ["No services. `afterchat service install serve` writes one."])


@service.command()
@click.argument("name")
@click.option("--system", is_flag=True, help="It was installed with --system.")
def remove(name: str, system: bool) -> None:
    """Delete a service's files, and say how to stop it. The store stays."""
    from afterchat.services import installing

    _require_a_person(prints=False)
    named = [one for one in installing.installed() if one.name == name]
    manager = next((one for one in named if one.is_system == system), None)
    if not manager:
        hint = f"Run this {'without' if system else 'with'} --system." if named else "See `afterchat service list`."
        raise NotFound(f"No {'system' if system else 'user'} service is named {name}. {hint}")
    as_root = installing.remove(manager)
    steps = [manager.how_to_stop(), *as_root]
    first = f"Removed {manager.path}. If the service is running, stop it:"
    if as_root:
        first = f"Only root may remove {manager.path}. Stop the service and remove it:"
    _show({"name": name, "file": str(manager.path), "steps": steps}, [first, *(f"  {step}" for step in steps)])


def _show(result: dict[str, Any], lines: list[str]) -> None:
    click.echo(json.dumps(result) if shared("json") else "\n".join(lines))
