"""Which process a function runs in: marked with `client.in_warm_process`, or with `in_callers_process`.

With no warm process, either is an ordinary function. Otherwise its arguments and its result are copied, so they must
be what `codec.py` can send.
"""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import reduce, wraps
from importlib import import_module
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
Side = Literal["warm", "caller"]


class Peer(Protocol):
    after_the_answer: list[Callable[[], object]]

    def require_open(self) -> None: ...
    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


class NotHere(Exception):
    """The warm process leaves this call to the caller's own process. It has done nothing."""


# Set while the warm process answers a call.
caller: ContextVar[Peer | None] = ContextVar("caller", default=None)
# Held for a first import of the large libraries. Their modules import each other, so two threads may see half of one.
loading = threading.RLock()
_marked: dict[tuple[Side, str], Callable[..., Any]] = {}
_PACKAGES = ("afterchat.cli.", "afterchat.content.", "afterchat.local.", "afterchat.mcp.")


def in_callers_process(function: Callable[P, T]) -> Callable[P, T]:
    """Run it in the caller's process, with its folder, environment and sandbox. Never call one within a write."""
    name = mark("caller", function)

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if peer := caller.get():
            return cast(T, peer.call(name, args, kwargs))
        return function(*args, **kwargs)

    return run


def leave_to_the_caller() -> None:
    if caller.get():
        raise NotHere


def require_the_caller() -> None:
    """Stop if the caller has gone, as its own process would have. After Ctrl+C, no write may follow."""
    if peer := caller.get():
        peer.require_open()


def once_answered(work: Callable[[], object]) -> None:
    """Do it when the caller has its answer. A call that is made again must find things as they were."""
    if peer := caller.get():
        peer.after_the_answer.append(work)
    else:
        work()


def mark(side: Side, function: Callable[..., Any]) -> str:
    name = f"{function.__module__}:{function.__qualname__}"
    _marked[side, name] = function
    return name


def marked(side: Side, name: str) -> Callable[..., Any]:
    """Find the function that the other process asks for. It can ask for no other than a marked one."""
    if (side, name) not in _marked:
        with loading:
            import_ours(name.partition(":")[0], _PACKAGES)
    return _marked[side, name]


def import_ours(name: str, packages: tuple[str, ...]) -> Any:
    """Give what MODULE or MODULE:NAME names, within these packages."""
    if not name.startswith(packages):
        raise LookupError(name)
    module, _, path = name.partition(":")
    return reduce(getattr, filter(None, path.split(".")), import_module(module))
