import os
import select
import shlex
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from afterchat.cli import base, options, output
from afterchat.cli.base import Group, ask, run
from afterchat.cli.flags import shared
from afterchat.cli.wording import WORDING
from afterchat.domain import limits
from afterchat.errors import Conflict, Refused
from afterchat.system import streams
from afterchat.text.controls import harmless

_INTERRUPTED = 130
_ref = click.argument("ref")
_for_task = click.option("--task", metavar="REF", help="The task that this is for. The workspace switches to it.")


@click.group(cls=Group)
def workspace() -> None:
    """Workspaces: temporary shells, on the runner that `afterchat serve` starts or on your own machine."""


@workspace.command(runs="create_workspace")
@click.option("--task", metavar="REF", help="Claim this task, check out its code, and run the setup command.")
@click.option("--takeover", is_flag=True, help="With --task: take the task even if it is claimed.")
@options.project
@click.option("--runner", metavar="NAME", help="The machine to run on. Default: the server's.")
@options.word("--executor", among=options.EXECUTORS, help="How to isolate it. native has no isolation.")
@click.option(
    "--directory", metavar="FOLDER", help="Work in this existing folder, which must be under the runner's --root."
)
@options.several("--credential", "credentials", metavar="NAME", help="A credential that commands get.")
@options.several("--file", "files", metavar="REF", help="A stored file to copy in.")
@click.option("--ttl-minutes", metavar="N", help="Minutes until it expires. Default 1440, at most 10080.")
@click.option("--network/--no-network", default=None, help="Whether it has a network. Default: the owner's setting.")
def add(**arguments: Any) -> None:
    """Create a workspace. `create` is an alias."""
    preparation = run("create_workspace", arguments).get("preparation")
    if preparation and preparation["state"] not in ("queued", "running") and preparation["exit_code"] != 0:
        sys.exit(1)


@workspace.command("list")
@base.options(options.project, options.limit, options.cursor)
@options.word("-s", "--status", among=("open", "closed", "all"))
def list_(**arguments: Any) -> None:
    """List your workspaces, and those of your agents."""
    run("list_items", {"type": "workspace", **arguments})


@workspace.command()
@_ref
def show(ref: str) -> None:
    """Show a workspace with its latest commands, or one command with its output."""
    run("get", {"refs": [ref]})


@workspace.command("exec", context_settings=options.ANY_TEXT, runs="exec")
@click.argument("workspace", metavar="REF")
@click.argument("command", nargs=-1, required=True)
@click.option("--cwd", metavar="FOLDER", help="The folder to run in. Default: /workspace.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable for this command. Repeatable.")
@click.option(
    "--secret-env", multiple=True, metavar="NAME", help="Pass on one of your variables, and mask its value. Repeatable."
)
@click.option("--stdin", is_flag=True, help="Read standard input to its end, and give it to the command.")
@click.option("--tty", is_flag=True, help="Run it under a terminal, and pass on the lines that you type.")
@click.option("--timeout", "timeout_s", metavar="SECONDS", help="Kill the command after this time. Default 1800.")
@click.option("--detach", is_flag=True, help="Print the command's ref, and do not wait.")
@_for_task
def exec_(command: tuple[str, ...], secret_env: tuple[str, ...], stdin: bool, detach: bool, **arguments: Any) -> None:
    """Run a command, stream its output, and exit with its exit code. Ctrl+C cancels it.

    A single COMMAND argument is a line for bash. Several arguments, after --, are a program and its arguments.
    """
    if any(name not in os.environ for name in secret_env):
        raise click.UsageError("--secret-env takes the name of a variable that is set here, and never its value.")
    arguments["command"] = command[0] if len(command) == 1 else shlex.join(command)
    arguments["secret_env"] = {name: os.environ[name] for name in secret_env}
    arguments["stdin"] = options.read_text("-") if stdin else None
    with suppress(OSError, ValueError):
        if not stdin and select.select([sys.stdin], [], [], 0)[0] and stat.S_ISFIFO(os.fstat(0).st_mode):
            output.echo("Standard input is not passed on without --stdin.", err=True)
    is_typed_to = arguments["tty"] and not stdin and sys.stdin.isatty() and sys.platform != "win32"
    started = ask("exec", arguments | {"wait_s": 0, "close_stdin": not (detach or is_typed_to)})
    # Such as a switch to another task, which no later call tells of.
    for notice in started.notices if not (detach and shared("json")) else ():
        output.echo(WORDING.of(notice), err=True)
    if detach:
        click.echo(started.model_dump_json() if shared("json") else started.ref)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # As `timeout` sends.
    try:
        with streams.keys_unseen() if is_typed_to else nullcontext(str) as typed:
            _follow(started.ref, 0, typed)
    except KeyboardInterrupt:
        ask("exec_control", {"ref": started.ref, "cancel": True})
        sys.exit(_INTERRUPTED)


@workspace.command(runs="exec_control")
@_ref
@click.option("--offset", default=0, type=click.IntRange(0), help="The byte to start from.")
def follow(ref: str, offset: int) -> None:
    """Stream a command's output, and exit with its exit code. Ctrl+C leaves the command running."""
    _follow(ref, offset)


def _follow(ref: str, offset: int, typed: Callable[[], str] = str) -> None:
    from afterchat.render import workspaces

    state = ""
    while True:
        if state == "running" and (keys := typed()):
            with suppress(Conflict):  # It has ended meanwhile.
                ask("exec_control", {"ref": ref, "stdin": keys, "wait_s": 0})
        now = ask("exec_control", {"ref": ref, "offset": offset, "wait_s": 0.5})
        is_newly_held = now.state == "held" and state != "held"
        ref, offset, state = now.ref, now.next_offset, now.state
        if not shared("json"):
            output.echo(now.output, nl=False)
            for notice in now.notices:
                output.echo(WORDING.of(notice), err=True)
            if is_newly_held:
                output.echo(f"{ref} waits for `afterchat workspace approve {ref}`: {now.detail}.", err=True)
        if state not in ("held", "queued", "running") and (offset >= now.size or not now.output or shared("json")):
            break
    if shared("json"):
        run("exec_control", {"ref": ref})
    elif state != "exited" or now.detail:
        output.echo(f"{ref} [{workspaces.state(now)}] {WORDING.of(now.detail)}".rstrip(), err=True)
    sys.exit(now.exit_code if state == "exited" else 1)


@workspace.command(context_settings=options.ANY_TEXT)
@_ref
@click.argument("text", default="", callback=options.text_or_stdin)
@click.option("--close", "close_stdin", is_flag=True, help="End its input.")
def send(ref: str, text: str, close_stdin: bool) -> None:
    """Send a line, or with - standard input, to a command that is running."""
    line = text.removesuffix("\n") + "\n" if text else ""
    run("exec_control", {"ref": ref, "stdin": line, "close_stdin": close_stdin, "wait_s": 2})


@workspace.command()
@_ref
def cancel(ref: str) -> None:
    """Kill a command, or what it has left running."""
    run("exec_control", {"ref": ref, "cancel": True})


@workspace.command(runs="write_workspace_file")
@click.argument("target", metavar="REF:PATH")
@click.argument("source", default="-")
@click.option("--old-text", help="Edit in place: an exact passage that occurs once.")
@click.option("--new-text", help="What replaces it.")
@_for_task
def write(target: str, source: str, task: str | None, **edit: str | None) -> None:
    """Write a file, such as WS-2:src/a.py. SOURCE is a stored file's ref, a text file here, or - for standard input."""
    from afterchat.domain import citations

    if any(text is not None for text in edit.values()):
        if source != "-":
            raise click.UsageError("Give SOURCE for a whole file, or --old-text and --new-text, but not both.")
        run("write_workspace_file", {"workspace": target, "task": task, **edit})
        return
    if citations.parse(source) and not os.path.lexists(source):
        run("write_workspace_file", {"workspace": target, "task": task, "source": source})
        return
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as stream:
            content = stream.read(limits.INLINE_BYTES + 1)
        if len(content) > limits.INLINE_BYTES or b"\0" in content:
            raise UnicodeError
        text = content.decode()
    except OSError as error:
        raise Refused(f"{source} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise Refused(
            f"That is not text in UTF-8 of up to {limits.in_words(limits.INLINE_BYTES)}. Store it with "
            "`afterchat file add`, and give its ref as SOURCE."
        ) from None
    run("write_workspace_file", {"workspace": target, "task": task, "text": text})


@workspace.command()
@click.argument("ref", metavar="REF[:PATH]")
@options.lines
@click.option("-f", "--find", metavar="TEXT", help="Only the lines that have this.")
@options.cursor
def read(**arguments: Any) -> None:
    """Read a workspace's file, folder listing or transcript. To keep one, use `afterchat file add REF`."""
    run("read_file", arguments)


@workspace.command()
@_ref
@click.option("--discard", is_flag=True, help="Keep nothing: also delete work that is not pushed or stored.")
def destroy(ref: str, discard: bool) -> None:
    """End a workspace. Unpushed work is first saved as a git bundle."""
    run("destroy_workspace", {"ref": ref} | ({"discard": True} if discard else {}))


@workspace.command()
def approvals() -> None:
    """List the commands that wait for your approval."""
    run("list_held", {})


@workspace.command()
@_ref
def approve(ref: str) -> None:
    """Show a held command, and let it run."""
    from afterchat.render import workspaces
    from afterchat.schemas.workspaces import HeldCommands

    held = [one for one in ask("list_held", {}).commands if one.ref == ref.strip().upper()]
    shown = harmless(workspaces.held(HeldCommands(commands=held))) + "\n" if held else ""
    run("decide_command", {"ref": ref, "approve": True}, question=f"{shown}Run {ref}?")


@workspace.command()
@_ref
@click.option("-m", "--reason", help="What the model is told.")
def deny(**arguments: Any) -> None:
    """Refuse a held command."""
    run("decide_command", {"approve": False, **arguments}, question=f"Refuse {arguments['ref']}?")


@workspace.command()
@click.option("--native/--no-native", default=None, help="Allow commands without any isolation on this server.")
@options.word("--executor", among=options.EXECUTORS, help="The default executor.")
@click.option("--network/--no-network", default=None, help="Whether workspaces may have a network.")
@click.option(
    "--open-port",
    multiple=True,
    metavar="N",
    help="Let workspaces reach this TCP port of this machine, on localhost. Repeatable.",
)
@click.option("--close-port", multiple=True, metavar="N", help="Close an open port. Repeatable.")
@click.option(
    "--host-network/--no-host-network",
    default=None,
    help="Share this machine's network, with every service on it.",
)
@click.option("--quota", metavar="N", help="Workspaces at a time, for each person or agent.")
@click.option("--image", help="The image for containers. It needs python3.")
@click.option("--memory-mb", metavar="N", help="Memory for each sandbox and container.")
@click.option("--cpus", metavar="N", help="CPUs for each container.")
@click.option("--pids", metavar="N", help="Processes and threads, for each sandbox and container.")
@click.option("--disk-mb", metavar="N", help="Disk for each sandbox and container.")
@click.option(
    "--env",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set a variable in new workspaces on this machine. Not for secrets. NAME= removes it.",
)
@click.option("--ask", multiple=True, metavar="REGEX", help="Hold matching commands for approval. Repeatable.")
@click.option("--refuse", multiple=True, metavar="REGEX", help="Refuse matching commands. Repeatable.")
@click.option("--drop-rule", multiple=True, metavar="REGEX", help="Remove an --ask or --refuse rule. Repeatable.")
@click.option(
    "--classifier", metavar="COMMAND", help="A program that prints allow, ask or refuse for each command, or off."
)
def settings(**arguments: Any) -> None:
    """Show or change the executors, limits, network and approval rules. Only the owner may."""
    question = "Change the settings of workspaces?"
    if arguments["host_network"]:
        question = "Commands will reach every service on this machine, such as a database with no password. Continue?"
    if arguments["native"]:
        question = "native has no sandbox: its commands can read and change all that the server can. Turn it on?"
    changes = any(value not in (None, ()) for value in arguments.values())
    run("configure_workspaces", arguments, question=question if changes else None)
