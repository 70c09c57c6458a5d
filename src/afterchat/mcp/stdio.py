"""Answering one request of a chat on this machine: the SDK is run for that request alone.

So the warm process keeps no session. A chat sends its client's `initialize` with each request.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from afterchat import background, config
from afterchat.domain import progress
from afterchat.domain.caller import BY_PROJECT, OWNER, Caller, usual_name
from afterchat.local import checkouts
from afterchat.mcp import server
from afterchat.mcp.progress import note
from afterchat.mcp.requests import Request
from afterchat.ops import gateway
from afterchat.text import json_text
from afterchat.warm import sides

# Loading Django takes the interpreter's lock, so it waits until the list of tools has gone out.
_WARM_UP_DELAY_S = 0.05
_MOST_QUICK_CALLS = 4
_request: ContextVar[Request] = ContextVar("request")


def answer(request: Request) -> str | None:
    background.keep_running()
    try:
        return copy_context().run(_exchange, request)
    finally:
        if request.is_extra and not sides.caller.get():
            gateway.let_go()


def _exchange(request: Request) -> str | None:
    _request.set(request)
    if request.wants_progress:
        progress.listener.set(partial(note, request.key))
    line = _cleaned(request.line)
    if not _gets_a_reply(line):
        return None
    lines = [_cleaned(request.opening), line] if request.opening else [line]
    with asyncio.Runner() as runner:
        here = _ThisThread(runner.get_loop())
        reads, writes, slow = _places(request.chat.process)
        readers, writers = (_InTurn(here, places, is_extra=request.is_extra) for places in (reads, writes))
        server.workers.set(server.Workers(readers, writers, here, slow))
        return here.run(_Lines(lines).last_reply())


def _cleaned(line: str) -> str:
    return json_text.surrogates_as_nuls(line.encode(errors="surrogateescape")).decode(errors="replace")


def _gets_a_reply(line: str) -> bool:
    """Whether the SDK takes it for a request, or refuses it. With an `error` as well, it would take it for a reply."""
    try:
        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    except ValidationError:
        return True
    return not isinstance(message, types.JSONRPCResponse | types.JSONRPCError)


@lru_cache(maxsize=256)
def _places(chat: str) -> list[threading.Semaphore]:
    """Give a chat's places for reads, for writes and for slow calls. Each call takes a connection to the database."""
    return [threading.Semaphore(most) for most in (_MOST_QUICK_CALLS, _MOST_QUICK_CALLS, server.MOST_SLOW_CALLS)]


class _InTurn(Executor):
    def __init__(self, executor: Executor, places: threading.Semaphore, *, is_extra: bool) -> None:
        self.executor, self.places, self.is_extra = executor, places, is_extra

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Future[Any]":
        return self.executor.submit(self._run, partial(function, *args, **kwargs))

    def _run(self, job: Callable[[], Any]) -> Any:
        with self.places:
            try:
                return job()
            finally:
                if self.is_extra:
                    gateway.let_go()


class _ThisThread(Executor):
    """Runs the SDK's loop and the calls in turns. Django refuses to work within a running loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.jobs: list[tuple[Future[Any], Callable[[], Any]]] = []

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        self.jobs.append((future, partial(function, *args, **kwargs)))
        self.loop.stop()
        return future

    def run(self, work: Any) -> str | None:
        task: asyncio.Task[str | None] = self.loop.create_task(work)
        task.add_done_callback(lambda _: self.loop.stop())
        while not task.done():
            self.loop.run_forever()
            while self.jobs:
                future, job = self.jobs.pop()
                try:
                    future.set_result(job())
                except BaseException:
                    future.cancel()
                    raise
        return task.result()


class _Lines:
    """Stands for both standard streams. Each line is a request, and waits until the one before has its reply."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.replies: asyncio.Queue[str] = asyncio.Queue()
        self.reply: str | None = None

    async def last_reply(self) -> str | None:
        async with stdio_server(cast(Any, self), cast(Any, self)) as (read, write):
            await _app().run(read, write, _options())
        return self.reply

    async def __aiter__(self) -> AsyncIterator[str]:
        for line in self.lines:
            yield line
            self.reply = await self.replies.get()

    async def write(self, text: str) -> None:
        self.replies.put_nowait(text.removesuffix("\n"))

    async def flush(self) -> None:
        """Do nothing, since no reply is buffered."""


@cache
def _app() -> Server[Any]:
    return server.build(_identify, _executes, _warm_up_soon)


@cache
def _options() -> Any:
    return _app().create_initialization_options()


def _identify(context: server.Context, writes: bool) -> Caller:
    request = _request.get()
    agent = request.chat.agent
    client = server.client_name(context) or "mcp-client"
    # A server knows the agent by the token, or names it after the client itself.
    actor = agent or ("" if config.server_url() else gateway.agent_for_client(client))
    caller = Caller(actor, client, checkouts.here(with_facts=writes), is_agent=True, writes_to_folder=not agent)
    return replace(caller, pid=request.chat.pid, process=request.chat.process, request_key=request.key)


def _executes(context: server.Context) -> bool:
    if config.server_url():
        from afterchat.local import calls

        listed = calls.chosen(gateway).call(replace(_identify(context, False), pid=None), "list_agents", {})
        return any(one["exec"] for one in listed.model_dump()["agents"])
    name = _request.get().chat.agent or usual_name(server.client_name(context) or "mcp-client", OWNER)
    # Only the store can say which agent a name with a project in it, or a name that was taken, stands for.
    names = gateway.executing_agents()
    prefix = name.partition(BY_PROJECT)[0]
    if names is None or (name not in names and any(one.startswith(prefix) for one in names)):
        return gateway.executes(_identify(context, False))
    return name in names


@cache
def _warm_up_soon() -> None:
    if not config.server_url():
        timer = threading.Timer(_WARM_UP_DELAY_S, gateway.warm_up)
        timer.daemon = True
        timer.start()
