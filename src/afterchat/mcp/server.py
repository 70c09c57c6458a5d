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
from typing import Any, NamedTuple, TypeVar

from mcp import MCPError, types
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.lowlevel import Server

from afterchat import __version__, config
from afterchat.catalog import OPERATIONS, TOOLS, Operation, Tool
from afterchat.domain import progress
from afterchat.domain.caller import Caller
from afterchat.domain.limits import RESULT_CHARS, VERIFY_WAIT_S
from afterchat.domain.vocabulary import did_you_mean, quoted
from afterchat.errors import AfterchatError, Invalid, NotFound, Pending, UnknownTool
from afterchat.mcp import offers, prompts, resources
from afterchat.mcp.instructions import INSTRUCTIONS
from afterchat.mcp.schema import input_schema
from afterchat.mcp.titles import TITLES, WAITS
from afterchat.ops import gateway
from afterchat.ops.core import faults
from afterchat.schemas.base import Out
from afterchat.schemas.files import CreateFile, Excerpt, NewFile
from afterchat.text.controls import UNSTORABLE
from afterchat.warm import sides

Context = ServerRequestContext[Any, Any]
# Told the call's context, and whether git's facts are wanted. It runs in a worker, so it may use the store and git.
Identify = Callable[[Context, bool], Caller]

T = TypeVar("T")

logger = logging.getLogger(__name__)
MOST_SLOW_CALLS, _LASTING_SLOW_THREADS = 32, 4
_BUSY = f"{MOST_SLOW_CALLS} long calls are running already. Nothing was done; try again shortly."
# The revisions up to this one have a code of their own for a resource that does not exist.
_LAST_WITH_A_CODE, _NO_SUCH_RESOURCE = "2025-11-25", -32002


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
        title=TITLES[operation.name],
        read_only_hint=not operation.writes,
        destructive_hint=operation.effect == "destructive",
        open_world_hint=tool.reaches_out,
    )
    schema = input_schema(operation.args, tool.unlisted)
    return types.Tool(
        name=operation.name,
        title=hints.title,
        description=tool.description,
        input_schema=schema,
        annotations=hints,
        _meta=tool.meta,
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

    async def list_prompts(context: Context, params: object) -> types.ListPromptsResult:
        return prompts.listed()

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        return await _or_an_error(context, partial(prompts.filled_in, params.name, params.arguments or {}))

    async def list_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def list_resources(
        context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        call = partial(_glance, identify, context)
        return await _or_an_error(context, partial(resources.listed, call, params.cursor if params else None))

    async def read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        def call(name: str, arguments: dict[str, Any]) -> Out:
            return _run(_resolved(identify(context, False)), name, arguments)

        return await _or_an_error(context, partial(resources.read, call, params.uri), takes_long=True)

    async def complete(context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        call = partial(_glance, identify, context)
        return await _or_an_error(context, partial(resources.completed, call, params.argument))

    app: Server[Any] = Server(
        "afterchat",
        title="Afterchat",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resource_templates=list_templates,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_completion=complete,
    )
    app.middleware.append(_declaring_by_client)
    return app


async def _declaring_by_client(ctx: Context, call_next: CallNext) -> Any:
    result: Any = await call_next(ctx)
    if ctx.method in ("initialize", "server/discover"):
        client = offers.client_in(ctx.params) or client_name(ctx) or ""
        if not offers.has_resources(client):
            result["capabilities"].pop("resources")
    return result


async def _or_an_error(context: Context, answer: Callable[[], T], *, takes_long: bool = False) -> T:
    """Run it in a worker. Only a tool has a result that says it failed: the rest fail with the protocol's errors."""

    def caught() -> T | MCPError:
        try:
            return answer()
        except AfterchatError as error:
            code = types.INVALID_PARAMS if isinstance(error, Invalid | NotFound) else types.INTERNAL_ERROR
            if isinstance(error, NotFound) and context.protocol_version <= _LAST_WITH_A_CODE:
                code = _NO_SUCH_RESOURCE
            return MCPError(code, str(error)[:RESULT_CHARS])
        except sides.NotHere:
            raise
        except Exception as error:  # noqa: BLE001
            return MCPError(types.INTERNAL_ERROR, _explained(context.method, error))

    running = _in_a_slow_thread(caught) if takes_long else workers.get().readers.submit(caught)
    result = await asyncio.wrap_future(running) if running else MCPError(types.INTERNAL_ERROR, _BUSY)
    if isinstance(result, MCPError):
        raise result
    return result


async def answered(
    name: str, answer: Callable[[], types.CallToolResult], *, writes: bool = False, takes_long: bool = False
) -> types.CallToolResult:
    """Run it in a worker, and turn whatever it raises into a failure that a model can read."""
    listener = progress.listener.get()

    def caught() -> types.CallToolResult:
        try:
            with progress.told_to(listener):
                return answer()
        except Pending as pending:
            return types.CallToolResult(content=[types.TextContent(text=str(pending))], is_error=False)
        except AfterchatError as error:
            return _failure(str(error))
        except sides.NotHere:
            raise
        except Exception as error:  # noqa: BLE001
            return _failure(_explained(name, error))

    ours = workers.get()
    if not takes_long:
        return await asyncio.wrap_future((ours.writers if writes else ours.readers).submit(caught))
    running = _in_a_slow_thread(caught)
    return await asyncio.wrap_future(running) if running else _failure(_BUSY)


def _in_a_slow_thread(function: Callable[[], T]) -> "Future[T] | None":
    """Start it, unless all the places are taken."""
    ours = workers.get()
    if not ours.slow_places.acquire(blocking=False):
        return None
    running = ours.slow.submit(function)
    running.add_done_callback(lambda _: ours.slow_places.release())
    return running


def _explained(name: str, error: Exception) -> str:
    if explained := faults.of_a_disk(error):
        return str(explained)
    logger.error("%s failed", name, exc_info=error)
    # If the fault is not the warm process's own, it happens again there.
    sides.leave_to_the_caller()
    return (
        f"{name} failed with an internal error in Afterchat, so do not retry. Tell your user: the details are in the "
        "server's log, and after an upgrade the server must be restarted."
    )


def _is_relayed(caller: Caller) -> bool:
    return bool(not caller.server and config.server_url())


def _resolved(caller: Caller) -> Caller:
    return caller if _is_relayed(caller) else gateway.resolved(caller)


def _glance(identify: Identify, context: Context, name: str, arguments: dict[str, Any]) -> Out:
    """Read without the usual look at git, since a client asks at its start or at each key that is typed."""
    from afterchat.local import calls

    caller = replace(_resolved(identify(context, False)), request_key=None)
    return (gateway if caller.server else calls.chosen(gateway)).call(caller, name, arguments)


def _answer(identify: Identify, context: Context, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    from afterchat import render
    from afterchat.ops.core import usage

    wants_git_facts = name in TOOLS and OPERATIONS[name].writes and not OPERATIONS[name].needs_exec
    caller = _resolved(identify(context, wants_git_facts))
    if name in WAITS:
        progress.waiting_for(WAITS[name])
    elif arguments.get("wait"):
        progress.waiting_for("an answer")
    # A server counts the calls that are passed on to it.
    with nullcontext() if _is_relayed(caller) else usage.counted(caller, name):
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
