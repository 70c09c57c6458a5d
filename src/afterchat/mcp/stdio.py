"""MCP for a client on this machine, in the folder that the client started it in."""

import asyncio
import io
import os
from dataclasses import replace
from functools import cache

import anyio
from mcp.server.stdio import stdio_server

from afterchat import background, config
from afterchat.domain.caller import BY_PROJECT, OWNER, Caller, usual_name
from afterchat.mcp import server
from afterchat.ops import gateway
from afterchat.system import liveness, streams
from afterchat.text import json_text

# Loading Django takes the interpreter's lock, so it waits until the list of tools has gone out.
_WARM_UP_DELAY_S = 0.05


class _Input(io.StringIO):
    def __init__(self) -> None:
        self.source = streams.input_to_wait_on()

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return json_text.surrogates_as_nuls(self.source.readline()).decode(errors="replace")


def serve(agent: str | None) -> None:
    with background.running():
        asyncio.run(_serve(agent))


async def _serve(agent: str | None) -> None:
    agent_for_client = cache(gateway.agent_for_client)

    def identify(context: server.Context, writes: bool) -> Caller:
        from afterchat.local import git

        client = server.client_name(context) or "mcp-client"
        checkout = git.checkout(git.here(), with_facts=writes)
        # A server knows the agent by the token, or names it after the client itself.
        actor = agent or ("" if config.server_url() else agent_for_client(client))
        caller = Caller(actor, client, checkout, is_agent=True, writes_to_folder=not agent)
        return replace(caller, pid=os.getpid(), process=liveness.this_process())

    def executes(context: server.Context) -> bool:
        if config.server_url():
            from afterchat.local import calls

            listed = calls.chosen(gateway).call(replace(identify(context, False), pid=None), "list_agents", {})
            return any(one["exec"] for one in listed.model_dump()["agents"])
        name = agent or usual_name(server.client_name(context) or "mcp-client", OWNER)
        # Only the store can say which agent a name with a project in it, or a name that was taken, stands for.
        names = gateway.executing_agents()
        prefix = name.partition(BY_PROJECT)[0]
        if names is None or (name not in names and any(one.startswith(prefix) for one in names)):
            return gateway.executes(identify(context, False))
        return name in names

    @cache
    def warm_up_soon() -> None:
        asyncio.get_running_loop().call_later(_WARM_UP_DELAY_S, server.in_worker, gateway.warm_up)

    app = server.build(identify, executes, warm_up_soon)
    async with stdio_server(stdin=anyio.wrap_file(_Input())) as (read, write):
        await app.run(read, write, app.create_initialization_options())
