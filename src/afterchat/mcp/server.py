"""The protocol's handlers, the same for both transports."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from afterchat import __version__, config
from afterchat.catalog import OPERATIONS, TOOLS, Operation, Tool
from afterchat.domain.caller import Caller
from afterchat.domain.limits import RESULT_CHARS, VERIFY_WAIT_S
from afterchat.domain.vocabulary import did_you_mean, quoted
from afterchat.errors import AfterchatError, Pending, UnknownTool
from afterchat.mcp.instructions import INSTRUCTIONS
from afterchat.mcp.schema import input_schema
from afterchat.ops import gateway
from afterchat.ops.core import faults
from afterchat.schemas.base import Out
from afterchat.schemas.files import CreateFile, Excerpt, NewFile
from afterchat.text.controls import UNSTORABLE
from afterchat.warm import sides

Context = ServerRequestContext[Any, Any]
# Told the call's context, and whether git's facts are wanted. It runs in a worker, so it may use the store and git.
Identify = Callable[[Context, bool], Caller]

logger = logging.getLogger(__name__)
MOST_SLOW_CALLS, _LASTING_SLOW_THREADS = 32, 4


class _SlowThreads(ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Future[Any]":
        return super().submit(self._run_and_disconnect, partial(function, *args, **kwargs))

    @staticmethod
    def _run_and_disconnect(function: Callable[[], Any]) -> Any:
        """The first few threads keep their connection: opening one is a tenth of an `exec`."""
        try:
            return function()
        finally:
            if int(threading.current_thread().name.rpartition("_")[2]) >= _LASTING_SLOW_THREADS:
                gateway.let_go()


class Workers(NamedTuple):
    readers: Executor
    # Apart, so that writes that wait for the lock never hold up a read.
    writers: Executor
    # A call that takes long has a deadline of its own, so it must not spend that time in a queue.
    slow: Executor
    slow_places: threading.Semaphore


# A server's. Its threads last, and so do their database connections.
_SHARED = Workers(
    ThreadPoolExecutor(4, thread_name_prefix="afterchat-read"),
    ThreadPoolExecutor(4, thread_name_prefix="afterchat-write"),
    _SlowThreads(MOST_SLOW_CALLS, thread_name_prefix="afterchat-slow"),
    threading.Semaphore(MOST_SLOW_CALLS),
)
workers = ContextVar("workers", default=_SHARED)


def in_worker(function: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
    return asyncio.wrap_future(workers.get().readers.submit(function, *arguments))


def client_name(context: Context) -> str | None:
    params = context.session.client_params
    return UNSTORABLE.sub("", params.client_info.name)[:100] if params else None


@cache
def tool_list(*, executes: bool = True) -> list[types.Tool]:
    offered = [name for name in TOOLS if executes or not OPERATIONS[name].needs_exec]
    return [_listed(OPERATIONS[name], TOOLS[name]) for name in offered]


def _listed(operation: Operation, tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=not operation.writes,
        destructive_hint=operation.effect == "destructive",
        open_world_hint=tool.reaches_out,
    )
    schema = input_schema(operation.args, tool.unlisted)
    return types.Tool(
        name=operation.name, description=tool.description, input_schema=schema, annotations=hints, _meta=tool.meta
    )


def build(
    identify: Identify, executes: Callable[[Context], bool], after_listing: Callable[[], object] = lambda: None
) -> Server[Any]:
    def may_execute(context: Context) -> bool:
        try:
            return executes(context)
        except AfterchatError:  # The first call says what is wrong.
            return False

    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        tools = tool_list(executes=await in_worker(may_execute, context))
        after_listing()
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        answer = partial(_answer, identify, context, params.name, params.arguments or {})
        if params.name not in TOOLS:
            return await answered(params.name, answer)
        operation = OPERATIONS[params.name]
        # A call that waits must not hold one of the few threads for quick calls.
        takes_long = operation.takes_long or bool(operation.then_waits and (params.arguments or {}).get("wait"))
        return await answered(params.name, answer, writes=operation.writes, takes_long=takes_long)

    return Server(
        "afterchat", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def answered(
    name: str, answer: Callable[[], types.CallToolResult], *, writes: bool = False, takes_long: bool = False
) -> types.CallToolResult:
    """Run it in a worker, and turn whatever it raises into a failure that a model can read."""

    def caught() -> types.CallToolResult:
        try:
            return answer()
        except Pending as pending:
            return types.CallToolResult(content=[types.TextContent(text=str(pending))], is_error=False)
        except AfterchatError as error:
            return _failure(str(error))
        except sides.NotHere:
            raise
        except Exception as error:
            if explained := faults.of_a_disk(error):
                return _failure(str(explained))
            logger.exception("%s failed", name)
            # If the fault is not the warm process's own, it happens again there.
            sides.leave_to_the_caller()
            return _failure(
                f"{name} failed through a fault in Afterchat, and would again. Tell your user: the details are in the "
                "server's log, and after an upgrade it must be restarted."
            )

    ours = workers.get()
    if not takes_long:
        return await asyncio.wrap_future((ours.writers if writes else ours.readers).submit(caught))
    if not ours.slow_places.acquire(blocking=False):
        return _failure(f"{MOST_SLOW_CALLS} long calls are running already. Nothing was done; try again shortly.")
    running = ours.slow.submit(caught)
    running.add_done_callback(lambda _: ours.slow_places.release())
    return await asyncio.wrap_future(running)


def _answer(identify: Identify, context: Context, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    from afterchat import render
    from afterchat.ops.core import usage

    wants_git_facts = name in TOOLS and OPERATIONS[name].writes and not OPERATIONS[name].needs_exec
    caller = identify(context, wants_git_facts)
    # A server counts the calls that are passed on to it.
    is_relayed = not caller.server and config.server_url()
    if not is_relayed:
        caller = gateway.resolved(caller)
    with nullcontext() if is_relayed else usage.counted(caller, name):
        if name not in TOOLS:
            hint = did_you_mean(name, TOOLS)
            raise UnknownTool(f"No tool is named {quoted(name)}.{hint} The tools are: {', '.join(TOOLS)}.")
        result = _run(caller, name, arguments)
    content: list[types.ContentBlock] = [types.TextContent(text=render.text(result, RESULT_CHARS))]
    if isinstance(result, Excerpt) and result.picture:
        content.append(types.ImageContent(data=result.picture.base64, mime_type=result.picture.media_type))
    return types.CallToolResult(content=content, is_error=False)


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message[:RESULT_CHARS])], is_error=True)


def _run(caller: Caller, name: str, arguments: dict[str, Any]) -> Out:
    if caller.server:
        return gateway.call(caller, name, arguments)
    from afterchat.local import calls, files

    store = calls.chosen(gateway)
    key = caller.request_key
    caller = replace(caller, request_key=None)
    if name == "create_file" and (args := CreateFile.parse(arguments)).path:
        with files.in_checkout(args.path) as upload:
            return store.upload(caller, args.model_dump(include=set(NewFile.model_fields)), upload)
    return calls.Calls(store, caller, patience_s=VERIFY_WAIT_S, key=key).call(name, arguments)
