"""The checkouts that a server knows of on its own machine."""

from pathlib import Path

from afterchat.domain.caller import OWNER, Caller
from afterchat.local import checkouts, git, looking
from afterchat.ops import gateway

_MOST_TRIED = 20


def by_project() -> dict[str, Path]:
    """Give a checkout for each project: the one in which the server was started, or else work was last started."""
    from afterchat.ops.work import lookout

    with gateway.using_store():
        worked_in = [Path(one) for one in lookout.repositories()[:_MOST_TRIED]]
    found: dict[str, Path] = {}
    for folder in [git.here(), *(one for one in worked_in if (one / ".git").exists())]:
        checkout = checkouts.of(folder, with_facts=False)
        known = looking.lookout(gateway, Caller(OWNER, "serve", checkout)) if checkout else None
        if known and known.project:
            found.setdefault(known.project, git.top_of(folder))
    return found
