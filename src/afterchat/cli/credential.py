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
    click.option("--git", metavar="HOST", help="Use the secret as git's login at this host, such as github.com."),
    click.option("--git-user", metavar="NAME", help="The user name, if that host needs one."),
    click.option("--env", metavar="VAR", help="Give the secret to commands in this environment variable."),
    click.option(
        "--file", metavar="PATH", help="Give the secret to commands in this file, such as .env or '~/.netrc'."
    ),
    click.option("--mode", help="The file's mode. Default 600."),
    click.option("--description", help="Tells models what the credential is for."),
    options.several("--allow", metavar="AGENT", help="An agent that may use it."),
)


@click.group(cls=Group)
def credential() -> None:
    """Credentials: secrets that commands in a workspace get, and that nobody can read back."""


def _typed() -> bytes:
    if (secret := streams.typed_unseen("The secret (it is not shown): ", limits.SECRET_BYTES)) is None:
        raise click.UsageError("The secret is too long to type at a terminal. Read it from a file: append <FILE.")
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
    """Store a secret, which is asked for or read from standard input. Pass one of --git, --env and --file."""
    if not (arguments["git"] or arguments["env"] or arguments["file"]):
        raise click.UsageError("Say how commands get it: --git HOST, --env VAR, or --file PATH.")
    _save("add_credential", arguments, f"Keep the credential {options.rights_in_words(arguments)}?", has_secret=True)


@credential.command("list")
def list_() -> None:
    """List credentials, without their secrets."""
    run("list_items", {"type": "credential", "limit": limits.PAGE_ITEMS})


@credential.command("set")
@_about
@options.several("--disallow", metavar="AGENT", help="An agent that may no longer use it.")
@click.option("--secret", is_flag=True, help="Replace the secret too. This is the default with no other option.")
def set_(secret: bool, **arguments: Any) -> None:
    """Replace a secret, or change how commands get it and who may use it. This affects running workspaces too."""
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
