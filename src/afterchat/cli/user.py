import sys
from typing import Any

import click

from afterchat.cli import agent, base, options, output
from afterchat.cli.base import Group, ask, run
from afterchat.cli.serving import at_the_server

_roles = base.options(
    click.argument("name"),
    options.projects("--admin", help="A project to administer."),
    options.projects("--writer", "--write", help="A project to write to."),
    options.projects("--reader", "--read", help="A project to read."),
    options.executes,
)
_who = click.argument("name", required=False)


@click.group(cls=Group)
def user() -> None:
    """People: their roles, and how they sign in. An optional NAME defaults to you."""


@user.command()
@_roles
def add(**arguments: Any) -> None:
    """Add a person, and print the link that signs them in."""
    _show_link("add_user", arguments, f"Add the person {options.rights_in_words(arguments)}?")


@user.command("list")
def list_() -> None:
    """List people and their roles."""
    run("list_users", {})


@user.command()
@_roles
def grant(**arguments: Any) -> None:
    """Give a person a role in a project, in place of the one that they have there.

    Unless you are the owner, a new or a higher role waits until they accept it.
    """
    run("grant_user", arguments, question=f"Grant {options.rights_in_words(arguments)}?")


@user.command()
@_roles
def revoke(**arguments: Any) -> None:
    """Lower a role by one step, or withdraw its offer. To remove someone from a project, pass --reader.

    With no role named, revoke the person, their agents and their runners, and erase their credentials.
    """
    whom = options.rights_in_words(arguments)
    if whom == arguments["name"]:
        whom += " with their agents and runners, and erase their credentials"
    run("revoke_user", arguments, question=f"Revoke {whom}?")


@user.command()
def offers() -> None:
    """List the roles that wait for you to accept them. For the owner: the projects that others have made."""
    run("list_offers", {})


@user.command()
@click.argument("key")
def accept(key: str) -> None:
    """Accept the role that you are offered in a project."""
    question = f"Accept the role in {key.upper()}, and let its notes reach your agents' briefings?"
    run("accept_role", {"project": key}, question=question)


@user.command()
@click.argument("key")
def decline(key: str) -> None:
    """Decline the role that you are offered in a project."""
    run("decline_role", {"project": key}, question=f"Decline the role in {key.upper()}?")


@user.command()
@_who
def link(name: str | None) -> None:
    """Print a link that signs a person in once, and lets them set a new password."""
    _show_link("sign_in_link", {"name": name}, f"Make a link that signs in as {name or 'you'}?")


@user.command()
@_who
def password(name: str | None) -> None:
    """Set a password, asked for at the terminal or read from standard input. It signs them out of every browser."""
    if sys.stdin.isatty():
        given = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        given = options.read_stdin(4096).rstrip("\r\n")
    run("set_password", {"name": name, "password": given})


@user.command()
@_who
@options.token_changes
def token(name: str | None, expires: str | None, revoke: bool) -> None:
    """Print a person's new token for AFTERCHAT_TOKEN, once. The earlier one stops working."""
    agent.change_token(name, expires, revoke)


def _show_link(operation: str, arguments: dict[str, Any], question: str) -> None:
    invited = ask(operation, arguments, question=question)
    invited.link = at_the_server(invited.link)
    output.show(invited)
