"""The faces' way in: open the store, learn who is calling, run an operation.

Nothing here loads Django until it is called, so that a face can answer what needs no store at once.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from afterchat import catalog, config
from afterchat.domain.caller import BY_PROJECT, OWNER, Caller, Holder
from afterchat.errors import AfterchatError, Forbidden
from afterchat.ops.core.call_metrics import watched
from afterchat.ops.core.faults import explaining_faults
from afterchat.schemas.base import Args, Out
from afterchat.warm import sides

if TYPE_CHECKING:
    from afterchat.domain.uploads import Download, Upload
    from afterchat.schemas.records import Saved

_lock = sides.loading
opened = threading.Event()
_is_current = threading.Event()
_is_current.set()
_calls: set[object] = set()
_call_ended = threading.Condition()


def load(*, web: bool = False) -> None:
    """Set Django up, without touching the store. Sign-in and OAuth would add a third to every command's start."""
    if opened.is_set():
        return
    with _lock:
        import django
        from django.apps import apps
        from django.conf import settings

        if apps.ready:
            return
        from afterchat import settings as ours

        # DJANGO_SETTINGS_MODULE may be the user's own project's, and loading by it would also overwrite TZ.
        given = {name: value for name, value in vars(ours).items() if name.isupper()}
        settings.configure(**given | ({} if web else {"INSTALLED_APPS": [ours.STORE_APP]}))
        django.setup()


def warm_up() -> None:
    """Load what the first call will need. A fault is left for that call to report."""
    with suppress(AfterchatError):
        load()
        for operation in catalog.OPERATIONS.values():
            with _lock:
                function_of(operation)


def function_of(operation: catalog.Operation) -> Callable[[Caller, Any], Out]:
    """Import an operation's function. Django must be loaded."""
    return cast(Callable[[Caller, Any], Out], _at(operation.path))


def _at(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"afterchat.ops.{module}"), name)


def open_store() -> None:
    if opened.is_set() and _is_current.is_set():
        return
    with _lock:
        if not (opened.is_set() and _is_current.is_set()):
            load()
            from afterchat.store.upgrade import upgrade

            with explaining_faults():
                upgrade()
            _is_current.set()
            opened.set()


def open_anew(*, may_be_another: bool) -> None:
    """Have the next call open the store again, after a time in which this process did not use it."""
    from afterchat.store.index import memory

    if may_be_another:
        memory.forget()
    _is_current.clear()


def empty_the_log() -> None:
    """Leave all in SQLite's own file, so that it can be copied or replaced. If others are reading, the log stays."""
    from afterchat.store import engine

    with suppress(AfterchatError), explaining_faults():
        engine.forget_deleted()


def open_for_the_web() -> None:
    load(web=True)
    from django.conf import settings

    from afterchat.ops.actors import identity

    with using_store():
        settings.SECRET_KEY = identity.session_key()
    from afterchat.store import engine

    engine.use_pool(config.pool_size())


def call(caller: Caller, name: str, arguments: object, *, idempotency_key: str | None = None) -> Out:
    load()
    from afterchat.ops.core import receipts
    from afterchat.ops.indexing import repair

    operation = catalog.find(name)
    function = function_of(operation)

    def attempt() -> Out:
        if operation.knows_a_repeat:
            return function(replace(caller, request_key=idempotency_key), args.model_copy())
        if idempotency_key and operation.effect == "write":
            return receipts.once(caller, idempotency_key, operation, function, args)
        return function(caller, args.model_copy())

    with watched(caller, name):
        args = operation.args.parse(arguments)
        caller = resolved(caller)
        with _in_a_call(), explaining_faults():
            if operation.effect == "write":
                _before_writing(caller, args)
            result = repair.with_repair(attempt)
            if operation.afterwards:
                _at(operation.afterwards)(caller, result)
    if operation.then_waits and getattr(args, "wait", None):
        # Outside the call, so that background work does not stand back for it.
        with explaining_faults():
            return cast(Out, _at(operation.then_waits)(caller, args, result))
    return result


def upload(caller: Caller, arguments: object, upload: "Upload") -> "Saved":
    """Run `create_file`, with the bytes as a stream."""
    load()
    from afterchat.ops.records import files
    from afterchat.schemas.files import NewFile

    with watched(caller, "create_file"):
        args = NewFile.parse(arguments)
        caller = resolved(caller)
        with explaining_faults():
            _before_writing(caller, args)
            return files.upload_file(caller, args, upload)


def _before_writing(caller: Caller, args: Args) -> None:
    from afterchat.ops.core import screening
    from afterchat.ops.core.access import rights
    from afterchat.ops.records import citations

    screening.check(caller, args)
    if config.bucket():
        may = rights(caller)
        given = "\n".join(text for _, text in screening.texts(args))
        citations.fetch_ahead(may, screening.stored_text(may, args), given)


@contextmanager
def download(caller: Caller, ref: object) -> Iterator["Download"]:
    caller = resolved(caller)
    from afterchat.ops.files import transfer
    from afterchat.schemas.files import SignDownload

    with ExitStack() as stack:
        with explaining_faults():
            found = stack.enter_context(transfer.download(caller, SignDownload.parse({"ref": ref}).ref))
        yield found


def signed_for(purpose: str, signed: str) -> tuple[Caller, dict[str, Any]]:
    open_store()
    from afterchat.ops.files import transfer

    with explaining_faults():
        return transfer.signed_for(purpose, signed)


@contextmanager
def _in_a_call() -> Iterator[None]:
    mark = object()
    _calls.add(mark)
    try:
        yield
    finally:
        with _call_ended:
            _calls.remove(mark)
            _call_ended.notify_all()


def wait_for_calls(seconds: float) -> None:
    """Wait until this process has no call in progress, so that background work goes last."""
    with _call_ended:
        _call_ended.wait_for(lambda: not _calls, seconds)


def let_go() -> None:
    """Close this thread's connection."""
    if opened.is_set():
        from django.db import connections

        connections.close_all()


def let_go_for_a_while() -> None:
    if opened.is_set():
        from afterchat.store import engine

        engine.close_for_a_while()


def give_back() -> None:
    """Return this thread's connection to the pool, before the thread waits for its client."""
    from afterchat.store import engine

    engine.give_back()


def holder_with_bearer(authorization: str) -> Holder:
    """Whose token is in this Authorization header."""
    with using_store():
        from afterchat.ops.actors import identity

        return identity.holder_of(identity.token_in(authorization))


def agent_with_bearer(authorization: str) -> Holder:
    holder = holder_with_bearer(authorization)
    if not holder.is_agent:
        raise Forbidden(
            "An MCP caller is always an agent, and this token is a person's. `afterchat agent add` gives one."
        )
    return holder


def executes(caller: Caller) -> bool:
    caller = resolved(caller)
    from afterchat.ops.core.access import rights

    with explaining_faults():
        return rights(caller).executes


def executing_agents() -> set[str] | None:
    """Name the agents that may run commands, without loading Django. None if that cannot be told."""
    from afterchat.store import peek

    return peek.executing_agents()


def resolved(caller: Caller, person: str = OWNER) -> Caller:
    """Open the store, and fill in what depends on the project: a submodule's checkout, and an actor's name."""
    open_store()
    if caller.checkout and caller.checkout.within:
        from afterchat.store import bindings

        with explaining_faults():
            caller = replace(caller, checkout=bindings.innermost_bound(caller.checkout))
    if BY_PROJECT not in caller.actor:
        return caller
    from afterchat.ops.actors import clients

    with explaining_faults():
        return clients.resolved(caller, person)


def agent_for_client(client: str, person: str = OWNER) -> str:
    with using_store():
        from afterchat.ops.actors import identity

        return identity.agent_for_client(client, person)


@contextmanager
def using_store() -> Iterator[None]:
    """Open the store and explain its faults, outside any operation."""
    open_store()
    with explaining_faults():
        yield
