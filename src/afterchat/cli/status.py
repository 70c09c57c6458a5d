"""Seeing the warm process, and ending it."""

import json
from datetime import UTC, datetime
from typing import Any

import click

from afterchat import config
from afterchat.cli import output
from afterchat.cli.base import Command
from afterchat.cli.flags import shared
from afterchat.domain.times import age
from afterchat.errors import Refused
from afterchat.text.plurals import counted


@click.command(cls=Command)
def status() -> None:
    """Show the warm process: the background process that makes commands, hooks and chats fast.

    If commands cannot use it, this says why. It starts nothing.
    """
    from afterchat.warm import control

    config.warm_idle_s()  # A wrong value stops every call, so say it.
    found = control.status()
    output.echo(json.dumps(found) if shared("json") else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> list[str]:
    lines = [f"Store: {found['store']}"]
    if found["pid"]:
        kind = "`afterchat serve`" if found["is_server"] else "running"
        started = age(datetime.fromtimestamp(found["started_at"], UTC))
        lines.append(f"Warm process: {kind}, pid {found['pid']}, version {found['version']}, started {started}.")
    elif found["not_used_because"]:
        lines.append(f"Warm process: {'not reachable' if found['running'] else 'not running'}.")
    else:
        lines.append("Warm process: not running. The next command starts it.")
    if "calls" in found:
        model = ", with the search model" if found["has_model"] else ""
        use = f"It has answered {counted(found['calls'], 'call')}, serves {counted(found['chats'], 'chat')}"
        lines.append(f"{use}, and holds {found['memory_bytes'] / 1e6:.0f} MB{model}.")
    if found["pid"] and not found["is_server"]:
        lines.append(f"It ends when it is idle, or with `afterchat stop`. Its log is {found['log']}.")
    if why := found["not_used_because"]:
        lines.append(f"Commands here do not use it, so they are slower: {why}.")
    if found["pid"] and found.get("is_for_others"):
        how = "start the server with these" if found["is_server"] else "run `afterchat stop` and call again from here"
        lines.append(f"Give all its callers the same settings, or {how}.")
    return lines


@click.command(cls=Command)
def stop() -> None:
    """Stop the background (warm) process. The next command starts another, unless AFTERCHAT_WARM is off."""
    from afterchat.warm import control, place

    holder = place.holder()
    if holder and holder.is_server:
        raise Refused(
            f"The warm process is `afterchat serve` (pid {holder.pid}), which may serve others too. "
            "Stop it where it was started: with Ctrl+C, or through its service."
        )
    if not holder and place.is_taken():
        raise Refused(
            f"The warm process of {config.home()} is starting, or runs in another sandbox or on another machine. "
            "Try again, or run this there."
        )
    if holder and not control.stop(holder):
        raise Refused(f"The warm process (pid {holder.pid}) cannot be ended from here. Run this outside any sandbox.")
    if shared("json"):
        output.echo(json.dumps({"stopped": bool(holder), "pid": holder and holder.pid}))
    else:
        output.echo(f"Stopped the warm process (pid {holder.pid})." if holder else "No warm process is running.")
