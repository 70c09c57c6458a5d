"""What every command shares: who is acting, how failures end, and how an operation is run."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from afterchat import config
from afterchat.cli import answers, flags, output, situation
from afterchat.cli.answers import Answer, Form, Request, Who
from afterchat.cli.disks import explaining_disks
from afterchat.cli.flags import shared
from afterchat.cli.situation import ShellIdentity
from afterchat.cli.wording import WORDING
from afterchat.errors import AfterchatError, Forbidden, Invalid, NeedsConsent, Unavailable

if TYPE_CHECKING:
    from afterchat.domain.caller import Caller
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

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        # A command that takes any text has no option -h. That must still not be stored as its text.
        if context.ignore_unknown_options and self._asks_for_help(args):
            args = ["--help"]
        return super().parse_args(context, args)

    def _asks_for_help(self, args: list[str]) -> bool:
        """Whether -h stands where an option could: before any --, and not as another option's value."""
        with_a_value = [one for one in self.params if isinstance(one, click.Option) and not one.is_flag]
        words = iter(args)
        for word in words:
            if word in ("-h", "--"):
                return word == "-h"
            if any(word in option.opts for option in with_a_value):
                next(words, None)
        return False

    def invoke(self, context: click.Context) -> Any:
        try:
            if not (isinstance(self, click.Group) or "settings" in context.params or flags.quick_run()):
                if not shared("agent"):
                    context.meta["afterchat.shell"] = situation.use_client_identity()
                # These two commands are how a missing file is fixed.
                with suppress(Unavailable) if self.name in ("connect", "doctor") else nullcontext():
                    config.use_settings(None)
            with explaining_disks():
                return super().invoke(context)
        except AfterchatError as error:
            if shared("json"):
                with suppress(Unavailable), explaining_disks():
                    output.print_answer(Answer(json.dumps(error.as_json())))
            output.complain(WORDING.of(str(error)))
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


def _shell_identity() -> ShellIdentity | None:
    """Give what is known of a client's shell that acts as the agent that is named after the client, its default."""
    found = flags.situation().identity
    if not found or shared("as_owner") or agent_name() or config.server_url():
        return None
    if found.refusal:
        raise Forbidden(found.refusal)
    return found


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
    return (shared("agent") or flags.situation().agent).strip().lower() or None


def is_agent() -> bool:
    return not shared("as_owner") and bool(agent_name() or flags.situation().shell)


def caller(*, writes: bool, question: str | None = None) -> "Caller":
    """Work out who this command acts as, and in which checkout."""
    return answers.caller_for(_who(question), writes=writes)


def _who(question: str | None) -> Who:
    """To a server, the owner stands for whoever holds the token.

    A person gives consent with --as-owner, or at a terminal by saying yes to `question`. An empty one is not asked.
    """
    allows_secrets = bool(shared("not_a_secret"))
    if shared("as_owner"):
        return Who(consent="as_owner", allows_secrets=allows_secrets)
    if is_agent():
        if allows_secrets:
            raise Forbidden(f"Only a person may {_NOT_A_SECRET_DEED}, and this is an agent. Ask your person to do it.")
        _shell_identity()
        return situation.agent_or_owner(agent_name(), flags.situation().shell)
    if allows_secrets and not flags.situation().reads_a_terminal:
        raise NeedsConsent(_NOT_A_SECRET_DEED)
    if not flags.situation().reads_a_terminal or (question is None and not allows_secrets):
        return Who()
    if question:
        flags.require_own_process()
        click.confirm(question, abort=True, err=True)
    return Who(consent="terminal", allows_secrets=allows_secrets)


def consent_question(error: NeedsConsent) -> str:
    return f"You are about to {error.deed}. This is logged. Continue?"


def with_consent(attempt: Callable[[str | None], T]) -> T:
    """Try it, and at a terminal once more if it turns out to need consent, which only the store can know.

    `attempt` takes the question for `caller`.
    """
    try:
        return attempt(None)
    except NeedsConsent as error:
        if not flags.situation().reads_a_terminal:
            raise
        return attempt(consent_question(error) if error.is_asked_for else "")


def store() -> "Store":
    from afterchat.local import calls
    from afterchat.ops import gateway

    return calls.chosen(gateway)


def answer(
    operation: str, arguments: dict[str, Any], form: Form, question: str | None = None, verify: Sequence[str] = ()
) -> Answer:
    shell = _shell_identity()
    is_unknown = bool(shell and not shell.is_known)
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in arguments.items()}

    def attempt(question: str | None) -> Answer:
        quick = flags.quick_run()
        key = quick.key if quick else os.urandom(16).hex()
        request = Request(operation, given, _who(question), form, verify, is_unknown, key)
        return answers.answer_here(request, WORDING) if quick else answers.answer(request)

    return with_consent(attempt) if question is None else attempt(question)


def run(
    operation: str, arguments: dict[str, Any], *, question: str | None = None, verify: Sequence[str] = ()
) -> dict[str, Any]:
    """Run an operation and print its result. It is also returned, as `fetch` would."""
    found = answer(operation, arguments, output.form(), question, verify)
    output.print_answer(found)
    return dict(json.loads(found.json))


def fetch(operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run an operation and return its result, as JSON has it."""
    # A quick command may be run twice, and its write must then be the same.
    flags.require_own_process()
    return dict(json.loads(answer(operation, arguments, "json").json))


def ask(operation: str, arguments: dict[str, Any], *, question: str | None = None) -> Any:
    """Run an operation and return its result as a model. Loading pydantic for that makes a command thrice as slow."""
    from afterchat import catalog

    found = answer(operation, arguments, "parts", question)
    return catalog.find(operation).result.model_validate_json(found.json)


def get_fields(ref: str) -> dict[str, Any]:
    """Read what a ref names. Its type is not known, so it comes as a dict."""
    return dict(fetch("get", {"refs": [ref]})["items"][0])
