"""A command's call of an operation, and its result as text. This is the part that the warm process does for it."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from afterchat import config
from afterchat.errors import Forbidden, NeedsConsent, Refused
from afterchat.local import git
from afterchat.messages import Arg, Op, Wording
from afterchat.warm import client, sides

if TYPE_CHECKING:
    from afterchat.domain.caller import Caller, Checkout
    from afterchat.schemas.base import Out


class Screen(NamedTuple):
    """The caller's terminal: its width, and the variables that say what it can show."""

    width: int
    variables: dict[str, str]


# The JSON alone, or with the parts of its messages; or also the text, for a pipe, a model or a terminal.
Form = Literal["json", "parts", "plain", "model"] | Screen


class Who(NamedTuple):
    """Who a command acts as: the owner, an agent by its name, or the agent that is named after a client."""

    agent: str | None = None
    client: str | None = None
    consent: Literal["terminal", "as_owner"] | None = None
    allows_secrets: bool = False


class Request(NamedTuple):
    operation: str
    arguments: dict[str, Any]
    who: Who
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
    return answer_here(request, _CallersWording())


def answer_here(request: Request, wording: Wording) -> Answer:
    load()
    from afterchat import catalog
    from afterchat.local import calls
    from afterchat.ops import gateway
    from afterchat.ops.core import progress
    from afterchat.schemas.base import WITH_PARTS

    declared = catalog.find(request.operation)
    if declared.stays_with_its_caller:
        sides.leave_to_the_caller()
    if declared.needs_a_known_shell and request.is_from_an_unknown_shell:
        raise Forbidden(
            "Nothing says which agent this shell is, so it may be the one that did the work. "
            "Give the verdict with your MCP tool, or ask your person to run `afterchat connect`."
        )
    who = caller_for(request.who, writes=declared.writes or bool(declared.gathers))
    if request.verify and not who.checkout:
        git.require_trust(git.here())
        raise Refused("--verify runs in a git checkout, and this folder is none. Run it in the task's checkout.")
    how: dict[str, Any] = {"more_verify": request.verify, "on_verifying": _say_verifying, "key": request.key}
    how["on_progress"] = progress.report
    try:
        result = calls.Calls(calls.chosen(gateway), who, **how).call(request.operation, request.arguments)
    except NeedsConsent as error:
        error.is_asked_for = declared.asks_at_a_terminal
        raise
    if request.form == "parts":
        return Answer(result.model_dump_json(context=WITH_PARTS))
    return Answer(result.model_dump_json(), text(result, request.form, wording))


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
    load_for(operation)


def load_for(operation: str) -> None:
    """Load all that a call of this operation will need, so that only the store can keep it waiting."""
    load()
    from afterchat import catalog, render  # noqa: F401
    from afterchat.ops import gateway

    if not config.server_url():
        gateway.function_of(catalog.find(operation))


def caller_for(who: Who, *, writes: bool) -> "Caller":
    from afterchat.local import checkouts

    return caller_in(who, checkouts.here(with_facts=writes))


def caller_in(who: Who, checkout: "Checkout | None") -> "Caller":
    """Add the name of an agent that goes by its client. A server finds that name by itself."""
    from afterchat.domain.caller import OWNER, Caller
    from afterchat.ops import gateway

    if who.client:
        actor = "" if config.server_url() else gateway.agent_for_client(who.client)
        return Caller(actor, who.client, checkout, is_agent=True, writes_to_folder=True)
    if who.agent is not None:
        return Caller(who.agent, "cli", checkout, is_agent=True)
    return Caller(OWNER, "cli", checkout, consent=who.consent, allows_secrets=who.allows_secrets)


def text(result: "Out", form: Form, wording: Wording) -> str:
    if form in ("json", "parts"):
        return ""
    from afterchat import render
    from afterchat.text.controls import harmless

    if form == "model":
        return render.text(result)
    with wording.in_use():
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
        return _command_for(operation.name, tuple(operation.arguments.items()))

    def argument(self, argument: Arg) -> str:
        return _flag_for(argument.name, argument.value)


# It loads every command, and its answer is the same for each caller.
@lru_cache(maxsize=1024)
@sides.in_callers_process
def _command_for(operation: str, arguments: tuple[tuple[str, str], ...]) -> str:
    from afterchat.cli.wording import WORDING

    return WORDING.operation(Op(operation, **dict(arguments)))


@sides.in_callers_process
def _flag_for(argument: str, value: str | None) -> str:
    from afterchat.cli.wording import WORDING

    return WORDING.argument(Arg(argument, value))


@sides.in_callers_process
def _say_verifying(commands: Sequence[str]) -> None:
    from afterchat.cli.printing import echo

    echo(f"Running: {' && '.join(commands)}", err=True)
