"""What every command shares: who is acting, how failures end, and how an operation is run."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from afterchat import config
from afterchat.cli import flags, output
from afterchat.cli.flags import shared
from afterchat.cli.wording import WORDING
from afterchat.errors import AfterchatError, Forbidden, Invalid, NeedsConsent, Refused, Unavailable
from afterchat.local import shells

if TYPE_CHECKING:
    from afterchat.clients.identity import Identity
    from afterchat.domain.caller import Caller, Checkout
    from afterchat.local.context import Store

T = TypeVar("T")

_ALIASES = {"create": "add", "new": "add", "update": "edit", "set": "edit", "ls": "list", "rm": "delete", "get": "show"}
_NOT_A_SECRET_DEED = "store a text that looks like a token"


class Command(click.Command):
    """A command that also takes the options that may stand before or after any command."""

    def __init__(self, *args: Any, runs: str | None = None, **kwargs: Any) -> None:
        """`runs` is the operation for which messages are to name this command."""
        super().__init__(*args, **kwargs)
        self.runs = runs
        self.params += flags.declared()

    def invoke(self, context: click.Context) -> Any:
        try:
            if not isinstance(self, click.Group) and "settings" not in context.params:
                _use_client_identity()
                # These two commands are how a missing file is fixed.
                with suppress(Unavailable) if self.name in ("connect", "doctor") else nullcontext():
                    config.use_settings(None)
            with _explaining_disks():
                return super().invoke(context)
        except AfterchatError as error:
            if shared("json"):
                with suppress(Unavailable), _explaining_disks():
                    click.echo(json.dumps(error.as_json()))
            output.echo(WORDING.of(str(error)), err=True)
            context.exit(error.exit_code)

    def main(self, args: Any = None, *rest: Any, **more: Any) -> Any:
        if "--json" not in (args or ()):
            return super().main(args, *rest, **more)
        try:
            more["standalone_mode"] = False
            sys.exit(super().main(args, *rest, **more))
        except click.ClickException as error:
            click.echo(json.dumps(Invalid(error.format_message()).as_json()))
            error.show()
            sys.exit(error.exit_code)
        except click.Abort:
            sys.exit(1)


def _use_client_identity() -> None:
    """Take on the agent and the store of a client's MCP server, if this is that client's shell."""
    shell = shells.current()
    if not shell or agent_name():
        return
    from afterchat.clients import identity
    from afterchat.local import git

    found = identity.of_shell(shell.client, git.here()) if shell.client else identity.Identity()
    for name, value in found.variables.items():
        os.environ[name] = os.environ.get(name) or value
    click.get_current_context().meta["afterchat.shell"] = found


def _require_a_known_shell(*, must_be_known: bool = False) -> None:
    """Refuse a client's shell that may not act as the agent that is named after the client, its default."""
    found: Identity | None = click.get_current_context().meta.get("afterchat.shell")
    if not found or shared("as_owner") or agent_name() or config.server_url():
        return
    if found.refusal:
        raise Forbidden(found.refusal)
    if must_be_known and not found.is_known:
        raise Forbidden(
            "Nothing says which agent this shell is, so it may be the one that did the work. "
            "Give the verdict with your MCP tool, or ask your person to run `afterchat connect`."
        )


@contextmanager
def _explaining_disks() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        from afterchat.ops.core import faults

        if not (explained := faults.of_a_disk(error)):
            raise
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again as it ends, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise explained from None


class Group(Command, click.Group):
    command_class = Command
    group_class = type

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        self.list_in(formatter, "Commands", self.commands.values())

    @staticmethod
    def list_in(formatter: click.HelpFormatter, heading: str, commands: Iterable[click.Command]) -> None:
        """List commands, each with its whole first sentence, where click would cut that at the line's end."""
        with formatter.section(heading):
            formatter.write_dl([(f"{one.name:<12}", one.get_short_help_str(200)) for one in commands if not one.hidden])

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return self.commands.get(name) or self.commands.get(_ALIASES.get(name, ""))


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def agent_name() -> str | None:
    return (shared("agent") or config.agent()).strip().lower() or None


def is_agent() -> bool:
    return not shared("as_owner") and bool(agent_name() or shells.current())


def caller(*, writes: bool, question: str | None = None) -> "Caller":
    """Work out who this command acts as. To a server, the owner stands for whoever holds the token.

    A person gives consent with --as-owner, or at a terminal by saying yes to `question`. An empty one is not asked.
    """
    from afterchat.domain.caller import OWNER, Caller
    from afterchat.local import git

    checkout = git.checkout(git.here(), with_facts=writes)
    allows_secrets = bool(shared("not_a_secret"))
    if shared("as_owner"):
        return Caller(OWNER, "cli", checkout, consent="as_owner", allows_secrets=allows_secrets)
    if is_agent():
        if allows_secrets:
            raise Forbidden(f"Only a person may {_NOT_A_SECRET_DEED}, and this is an agent. Ask your person to do it.")
        return _agent(checkout)
    if allows_secrets and not sys.stdin.isatty():
        raise NeedsConsent(_NOT_A_SECRET_DEED)
    if not sys.stdin.isatty() or (question is None and not allows_secrets):
        return Caller(OWNER, "cli", checkout)
    if question:
        click.confirm(question, abort=True, err=True)
    return Caller(OWNER, "cli", checkout, consent="terminal", allows_secrets=allows_secrets)


def _agent(checkout: "Checkout | None") -> "Caller":
    from afterchat.domain.caller import Caller
    from afterchat.ops import gateway
    from afterchat.schemas.base import UNSTORABLE

    named = agent_name()
    shell = shells.current()
    if named or not shell:
        return Caller(UNSTORABLE.sub("?", named or ""), "cli", checkout, is_agent=True)
    _require_a_known_shell()
    # As `afterchat mcp` does for a client that names no agent. A server finds the name by itself.
    client = UNSTORABLE.sub("?", shell.mcp_name)
    actor = "" if config.server_url() else gateway.agent_for_client(client)
    return Caller(actor, client, checkout, is_agent=True, writes_to_folder=True)


def with_consent(attempt: Callable[[str | None], T], *, asks: bool = True) -> T:
    """Try it, and at a terminal once more if it turns out to need consent, which only the store can know.

    `attempt` takes the question for `caller`.
    """
    try:
        return attempt(None)
    except NeedsConsent as error:
        if not sys.stdin.isatty():
            raise
        return attempt(f"That is to {error.deed}, and is logged. Go on?" if asks else "")


def store() -> "Store":
    from afterchat.local import calls
    from afterchat.ops import gateway

    return calls.chosen(gateway)


def ask(operation: str, arguments: dict[str, Any], *, question: str | None = None, verify: Sequence[str] = ()) -> Any:
    """Run an operation and return its result."""
    from afterchat import catalog
    from afterchat.local import git
    from afterchat.local.calls import Calls

    declared = catalog.find(operation)
    _require_a_known_shell(must_be_known=declared.needs_a_known_shell)
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in arguments.items()}

    def attempt(question: str | None) -> Any:
        who = caller(writes=declared.writes or bool(declared.gathers), question=question)
        if verify and not who.checkout:
            git.require_trust(git.here())
            raise Refused("--verify runs in a git checkout, and this folder is none. Run it in the task's checkout.")
        return Calls(store(), who, more_verify=verify, on_verifying=_say_verifying).call(operation, given)

    if question is not None:
        return attempt(question)
    return with_consent(attempt, asks=declared.asks_at_a_terminal)


def _say_verifying(commands: Sequence[str]) -> None:
    output.echo(f"Running: {' && '.join(commands)}", err=True)


def run(operation: str, arguments: dict[str, Any], *, question: str | None = None, verify: Sequence[str] = ()) -> Any:
    """Run an operation and print its result."""
    result = ask(operation, arguments, question=question, verify=verify)
    output.show(result)
    return result


def get_fields(ref: str) -> dict[str, Any]:
    """Read what a ref names. Its type is not known, so it comes as a dict."""
    return dict(ask("get", {"refs": [ref]}).items[0].model_dump())
