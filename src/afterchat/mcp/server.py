"""The protocol's handlers, the same for both transports."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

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
from afterchat.schemas.base import UNSTORABLE, Out
from afterchat.schemas.files import CreateFile, Excerpt, NewFile

Context = ServerRequestContext[Any, Any]
# Told the call's context, and whether git's facts are wanted. It runs in a worker, so it may use the store and git.
Identify = Callable[[Context, bool], Caller]

logger = logging.getLogger(__name__)
# These threads last, and so do their database connections.
_readers = ThreadPoolExecutor(4, thread_name_prefix="afterchat-read")
# Apart, so that writes that wait for the lock never hold up a read.
_writers = ThreadPoolExecutor(4, thread_name_prefix="afterchat-write")
# A call that takes long has a deadline of its own, so it must not spend that time in a queue.
_MOST_SLOW_CALLS, _LASTING_SLOW_THREADS = 32, 4
_slow = ThreadPoolExecutor(_MOST_SLOW_CALLS, thread_name_prefix="afterchat-slow")
_slow_places = threading.Semaphore(_MOST_SLOW_CALLS)


def in_worker(function: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
    return asyncio.get_running_loop().run_in_executor(_readers, function, *arguments)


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
        return await answered(params.name, answer, writes=operation.writes, takes_long=operation.takes_long)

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
        except Exception as error:
            if explained := faults.of_a_disk(error):
                return _failure(str(explained))
            logger.exception("%s failed", name)
            return _failure(
                f"{name} failed through a fault in Afterchat, and would again. Tell your user: the details are in the "
                "server's log, and after an upgrade it must be restarted."
            )

    if not takes_long:
        return await asyncio.wrap_future((_writers if writes else _readers).submit(caught))
    if not _slow_places.acquire(blocking=False):
        return _failure(f"{_MOST_SLOW_CALLS} long calls are running already. Nothing was done; try again shortly.")
    running = _slow.submit(_answer_and_disconnect, caught)
    running.add_done_callback(lambda _: _slow_places.release())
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


def _answer_and_disconnect(answer: Callable[[], types.CallToolResult]) -> types.CallToolResult:
    """Answer, and close the connection. The first few threads keep theirs: opening one is a tenth of an `exec`."""
    try:
        return answer()
    finally:
        if int(threading.current_thread().name.rpartition("_")[2]) >= _LASTING_SLOW_THREADS:
            gateway.let_go()


def _run(caller: Caller, name: str, arguments: dict[str, Any]) -> Out:
    if caller.server:
        return gateway.call(caller, name, arguments)
    from afterchat.local import calls, files

    store = calls.chosen(gateway)
    if name == "create_file" and (args := CreateFile.parse(arguments)).path:
        with files.in_checkout(args.path) as upload:
            return store.upload(caller, args.model_dump(include=set(NewFile.model_fields)), upload)
    return calls.Calls(store, caller, patience_s=VERIFY_WAIT_S).call(name, arguments)
