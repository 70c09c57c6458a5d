"""The two ways to give a model a request, and Afterchat's tools with nothing else said about them."""

import asyncio
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters

from afterchat.harness import presets
from bench.goals.recorder import record

MOST_TURNS = 40


@dataclass
class Chat:
    request: str
    # The MCP server's command, which records the calls in `log`.
    server: list[str]
    log: Path
    # An empty one, so that an agent with tools of its own finds nothing to read.
    folder: Path
    seconds: float


@dataclass
class Endpoint:
    url: str
    model: str

    def play(self, chat: Chat) -> str | None:
        """Gives what went wrong with the model itself, if anything did."""
        try:
            return asyncio.run(asyncio.wait_for(self._converse(chat), chat.seconds))
        except TimeoutError:
            return f"It had not finished after {chat.seconds:g} seconds."

    async def _converse(self, chat: Chat) -> str | None:
        key = os.environ.get("OPENAI_API_KEY")
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=None) as http,
            Client(StdioServerParameters(command=chat.server[0], args=chat.server[1:])) as client,
        ):
            tools = [
                {
                    "type": "function",
                    "function": {"name": one.name, "description": one.description, "parameters": one.input_schema},
                }
                for one in (await client.list_tools()).tools
            ]
            messages = [{"role": "system", "content": client.instructions}, {"role": "user", "content": chat.request}]
            for _ in range(MOST_TURNS):
                try:
                    asked = {"model": self.model, "messages": messages, "tools": tools}
                    reply = await http.post(f"{self.url.rstrip('/')}/chat/completions", json=asked)
                except httpx2.HTTPError as error:
                    return f"The endpoint did not answer: {error!r}"
                try:
                    messages.append(message := reply.json()["choices"][0]["message"])
                except (ValueError, LookupError, TypeError):
                    return f"The endpoint answered {reply.status_code}: {reply.text[:300]}"
                if not message.get("tool_calls"):
                    return None
                for call in message["tool_calls"]:
                    answer = await _answer(client, chat.log, call["function"])
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer})
        return f"It had not finished after {MOST_TURNS} turns."


async def _answer(client: Client, log: Path, function: dict) -> str:
    given = function.get("arguments") or {}
    try:
        arguments = dict(json.loads(given) if isinstance(given, str) else given)
    except (ValueError, TypeError):
        record(log, function["name"], given, answer := "The arguments must be one JSON object.", is_wrong=True)
        return answer
    result = await client.call_tool(function["name"], arguments)
    return "\n".join(getattr(one, "text", "(an image)") for one in result.content)


@dataclass
class Agent:
    """A harness preset's name, or a command that takes the request on stdin, as a role of the harness does."""

    command: str

    def play(self, chat: Chat) -> str | None:
        name, more = presets.preset_in(self.command)
        turn = presets.Turn(more, {"afterchat": chat.server}, {}, "own", None, None, chat.log.with_name("agent"))
        command = presets.PRESETS[name](turn) if name else self.command
        (servers := chat.log.with_name("mcp.json")).write_text(json.dumps({"mcpServers": turn.as_config()}))
        try:
            done = subprocess.run(
                command,
                shell=not name,
                cwd=chat.folder,
                env=os.environ | turn.environment | {"AFTERCHAT_HARNESS_MCP": str(servers)},
                input=chat.request,
                capture_output=True,
                text=True,
                timeout=chat.seconds,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)[-300:]
        return f"It exited with {done.returncode}: {(done.stderr or done.stdout)[-300:]}" if done.returncode else None
