import base64
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from afterchat.cli import base, options
from afterchat.cli.base import Group, run
from afterchat.domain import limits
from afterchat.system import streams

_about = base.options(
    click.argument("name"),
    click.option("--git", metavar="HOST", help="The host that git gives it to, such as github.com, or a URL there."),
    click.option("--git-user", metavar="NAME", help="The user name, if that host needs one."),
    click.option("--env", metavar="VAR", help="Or the variable in which commands get it."),
    click.option("--file", metavar="PATH", help="Or the file: in the workspace, or in its home as '~/.netrc'."),
    click.option("--mode", help="The file's. Default 600."),
    click.option("--description", help="What models are told that it is for."),
    options.several("--allow", metavar="AGENT", help="An agent that may bind it."),
)


@click.group(cls=Group)
def credential() -> None:
    """Credentials: secrets that commands in a workspace get, and that nobody can read back."""


def _typed() -> bytes:
    if (secret := streams.typed_unseen("The secret (it is not shown): ", limits.SECRET_BYTES)) is None:
        raise click.UsageError("A terminal may cut so long a line. Read the secret from a file: add <FILE.")
    return secret


def _secret() -> str:
    """Read the secret. It is never an argument, which other users and the shell's history can see."""
    secret = _typed() if sys.stdin.isatty() else sys.stdin.buffer.read(limits.SECRET_BYTES + 1)
    if not secret.strip():
        raise click.UsageError("The secret is empty. Type it at the prompt, or pipe it in.")
    return base64.b64encode(secret).decode()


def _save(operation: str, arguments: dict[str, Any], question: str, *, has_secret: bool) -> None:
    # The shell has put this machine's home in place of a ~ without quotes.
    if arguments["file"] and (path := Path(arguments["file"])).is_relative_to(Path.home()):
        arguments["file"] = f"~/{path.relative_to(Path.home()).as_posix()}"
    arguments["secret_base64"] = _secret() if has_secret else None
    if not sys.stdin.isatty():
        # The secret came down a pipe, but a person may be there to ask all the same.
        with suppress(OSError):
            sys.stdin = streams.terminal()
    run(operation, arguments, question=question)


@credential.command()
@_about
def add(**arguments: Any) -> None:
    """Keep a secret, which is read from standard input or asked for."""
    if not (arguments["git"] or arguments["env"] or arguments["file"]):
        raise click.UsageError("Say how commands get it: --git HOST, --env VAR, or --file PATH.")
    _save("add_credential", arguments, f"Keep the credential {options.rights_in_words(arguments)}?", has_secret=True)


@credential.command("list")
def list_() -> None:
    """List credentials, without their secrets."""
    run("list_items", {"type": "credential", "limit": limits.PAGE_ITEMS})


@credential.command("set")
@_about
@options.several("--disallow", metavar="AGENT", help="An agent that may no longer bind it.")
@click.option("--secret", is_flag=True, help="Replace the secret too. With no other option, that is meant.")
def set_(secret: bool, **arguments: Any) -> None:
    """Replace a secret, or change where it goes and who may bind it. A change reaches the live workspaces too."""
    has_secret = secret or not any(value for name, value in arguments.items() if name != "name")
    _save("update_credential", arguments, f"Change {options.rights_in_words(arguments)}?", has_secret=has_secret)


@credential.command()
@click.argument("name")
def remove(name: str) -> None:
    """Erase a credential."""
    run("remove_credential", {"name": name}, question=f"Erase {name}?")


@credential.command("rotate-key")
@click.option("--lost", is_flag=True, help="The key is gone: remove all credentials and channels, and end workspaces.")
def rotate_key(lost: bool) -> None:
    """Encrypt every secret again under a new key."""
    question = "Remove every credential and channel, and end every workspace?" if lost else "Change the key?"
    run("rotate_key", {"lost": lost}, question=question)
