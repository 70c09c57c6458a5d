"""A command's call of an operation, and its result as text. This is the part that the warm process does for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from afterchat import config
from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, NeedsConsent, Refused
from afterchat.local import git
from afterchat.messages import Arg, Op, Wording
from afterchat.warm import client, sides

if TYPE_CHECKING:
    from afterchat.schemas.base import Out


class Screen(NamedTuple):
    """The caller's terminal: its width, and the variables that say what it can show."""

    width: int
    variables: dict[str, str]


# The JSON alone, or with the parts of its messages; or also the text, for a pipe, a model or a terminal.
Form = Literal["json", "parts", "plain", "model"] | Screen


class Request(NamedTuple):
    operation: str
    arguments: dict[str, Any]
    # Still without its checkout.
    caller: Caller
    form: Form
    verify: Sequence[str]
    # Whether it comes from a client's shell that does not say which agent it is.
    is_from_an_unknown_shell: bool
    key: str


class Answer(NamedTuple):
    json: str
    text: str = ""


@client.in_warm_process
def answer(request: Request) -> Answer:
    load()
    from afterchat import catalog
    from afterchat.local import calls
    from afterchat.ops import gateway
    from afterchat.schemas.base import WITH_PARTS

    declared = catalog.find(request.operation)
    if declared.stays_with_its_caller:
        sides.leave_to_the_caller()
    if declared.needs_a_known_shell and request.is_from_an_unknown_shell:
        raise Forbidden(
            "Nothing says which agent this shell is, so it may be the one that did the work. "
            "Give the verdict with your MCP tool, or ask your person to run `afterchat connect`."
        )
    who = completed(request.caller, writes=declared.writes or bool(declared.gathers))
    if request.verify and not who.checkout:
        git.require_trust(git.here())
        raise Refused("--verify runs in a git checkout, and this folder is none. Run it in the task's checkout.")
    how: dict[str, Any] = {"more_verify": request.verify, "on_verifying": _say_verifying, "key": request.key}
    try:
        result = calls.Calls(calls.chosen(gateway), who, **how).call(request.operation, request.arguments)
    except NeedsConsent as error:
        error.is_asked_for = declared.asks_at_a_terminal
        raise
    if request.form == "parts":
        return Answer(result.model_dump_json(context=WITH_PARTS))
    return Answer(result.model_dump_json(), text(result, request.form))


@cache
def load() -> None:
    with sides.loading:
        from afterchat.cli import logs
        from afterchat.local import calls  # noqa: F401
        from afterchat.ops import gateway

        logs.start()
        if not config.server_url():
            gateway.load()


@client.in_warm_process
def get_ready(operation: str) -> None:
    """Load all that a call of this operation will need, so that only the store can keep it waiting."""
    load()
    from afterchat import catalog, render  # noqa: F401
    from afterchat.ops import gateway

    if not config.server_url():
        gateway.function_of(catalog.find(operation))


def completed(caller: Caller, *, writes: bool) -> Caller:
    """Add the checkout, and the name of an agent that goes by its client. A server finds that name by itself."""
    from afterchat.ops import gateway

    if caller.writes_to_folder and not config.server_url():
        caller = replace(caller, actor=gateway.agent_for_client(caller.client))
    return replace(caller, checkout=git.checkout_here(with_facts=writes))


def text(result: "Out", form: Form) -> str:
    if form in ("json", "parts"):
        return ""
    from afterchat import render
    from afterchat.text.controls import harmless

    if form == "model":
        return render.text(result)
    with _CallersWording().in_use():
        if not isinstance(form, Screen):
            return render.text(result)
        if getattr(result, "type", "") in ("workspace", "command") and not getattr(result, "output", ""):
            return harmless(render.text(result))
        from afterchat.cli import terminal

        return terminal.text(result, form.width, form.variables)


class _CallersWording(Wording):
    """The words of the command line, which only the command's own process can look up."""

    face = "cli"

    def operation(self, operation: Op) -> str:
        return _command_for(operation.name, operation.arguments)

    def argument(self, argument: Arg) -> str:
        return _flag_for(argument.name, argument.value)


@sides.in_callers_process
def _command_for(operation: str, arguments: dict[str, str]) -> str:
    from afterchat.cli.wording import WORDING

    return WORDING.operation(Op(operation, **arguments))


@sides.in_callers_process
def _flag_for(argument: str, value: str | None) -> str:
    from afterchat.cli.wording import WORDING

    return WORDING.argument(Arg(argument, value))


@sides.in_callers_process
def _say_verifying(commands: Sequence[str]) -> None:
    from afterchat.cli.printing import echo

    echo(f"Running: {' && '.join(commands)}", err=True)
