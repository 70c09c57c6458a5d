"""A hook's call of `recall`. This is the part that the warm process does for it."""

from functools import partial
from typing import Any, NamedTuple, cast

from afterchat.errors import AfterchatError, Unavailable
from afterchat.local import git, shells
from afterchat.warm import client


class Reply(NamedTuple):
    opening: str
    # By ref.
    blocks: dict[str, str]
    closing: list[str]
    found: list[str]


@client.in_warm_process
def get_ready() -> None:
    from afterchat.cli import answers

    answers.load_for("recall")


@client.in_warm_process
def ask(
    agent: str, shell: shells.Shell | None, as_owner: bool, here: git.Location | None, arguments: dict[str, Any]
) -> Reply:
    from afterchat.cli import answers, situation

    answers.load()
    from afterchat.local import calls, checkouts
    from afterchat.ops import gateway
    from afterchat.render import recall
    from afterchat.schemas.recall import Recollection

    who = answers.Who(consent="as_owner") if as_owner else situation.agent_or_owner(agent, shell)
    caller = answers.caller_in(who, checkouts.at(here) if here else None)
    store = calls.chosen(gateway)
    # Only a prompt has the time to report the checkout's new commits first.
    call = calls.Calls(store, caller).call if "query" in arguments else partial(store.call, caller)
    try:
        result = cast(Recollection, call("recall", arguments))
    except AfterchatError:
        raise
    except Exception as error:  # noqa: BLE001
        _log(error)
        raise Unavailable("Nothing could be recalled.") from None
    blocks = dict(zip((item.ref for item in result.items), recall.blocks(result), strict=True))
    return Reply(recall.opening(result), blocks, recall.closing(result), result.found)


def _log(error: Exception) -> None:
    """Log where it failed, without the message, which may quote the prompt."""
    import logging
    import traceback

    where = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("A hook failed with %s:\n%s", type(error).__name__, where)
