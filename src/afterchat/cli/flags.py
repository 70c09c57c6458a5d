"""The flags that may stand before or after any command, and what else all of a command's parts share."""

from typing import Any, Literal

import click

from afterchat.cli.situation import NeedsOwnProcess, QuickRun, Situation, here

_AS_OWNER_HELP = "Confirm as the person, without a prompt. This is logged. A model must not add it by itself."
_NOT_A_SECRET_HELP = "Store a text that only looks like a token."


def declared() -> list[click.Option]:
    remembered: dict[str, Any] = {"expose_value": False, "callback": _remember}
    return [
        click.Option(["--json"], is_flag=True, help="Print the result as JSON.", **remembered),
        click.Option(["--agent"], metavar="NAME", help="Act as this agent.", **remembered),
        click.Option(["--as-owner"], is_flag=True, help=_AS_OWNER_HELP, **remembered),
        click.Option(["--not-a-secret"], is_flag=True, help=_NOT_A_SECRET_HELP, **remembered),
    ]


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    # A blank name is no name.
    if value and str(value).strip():
        context.meta[f"afterchat.{parameter.name}"] = value


def shared(name: Literal["agent", "as_owner", "not_a_secret", "json"]) -> Any:
    return click.get_current_context().meta.get(f"afterchat.{name}")


def quick_run() -> QuickRun | None:
    return click.get_current_context().find_object(QuickRun)


def situation() -> Situation:
    run = quick_run()
    return run.situation if run else here(click.get_current_context().meta.get("afterchat.shell"))


def require_own_process() -> None:
    """Have a quick command begin again in the caller's process. Call it only before the command has written."""
    if quick_run():
        raise NeedsOwnProcess
