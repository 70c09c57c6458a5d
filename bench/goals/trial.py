"""One goal, in a store of its own. It sets this process's environment, so each trial needs a new process."""

import json
import os
import sys
import tempfile
from contextlib import chdir, nullcontext
from pathlib import Path

from afterchat import config
from afterchat.demo.setup import Player
from afterchat.ops import gateway
from bench.goals import recorder, world
from bench.goals.goals import GOALS
from bench.goals.players import Agent, Chat, Endpoint
from bench.goals.state import State
from tests.support.processes import FORKED_COMMAND, afterchat, repository


def attempt(name: str, player: Agent | Endpoint, seconds: float) -> dict:
    goal = GOALS[name]
    with tempfile.TemporaryDirectory(prefix="afterchat-goal-", ignore_cleanup_errors=True) as made:
        scratch = Path(made)
        for variable in set(config.VARIABLES) - {"AFTERCHAT_EMBEDDINGS"}:
            os.environ.pop(variable, None)
        os.environ["AFTERCHAT_HOME"] = str(scratch / "store")
        gateway.load()
        refs = world.fill(scratch)
        if goal.holds:
            with chdir(scratch / "shop"):
                Player(world.MODEL, has_checkout=True)("start_work", task=refs[goal.holds])
        afterchat("reindex")
        (log := scratch / "calls.jsonl").touch()
        remote = world.remote(scratch) if goal.has_remote else nullcontext({})
        with _workspaces() if goal.needs_workspaces else nullcontext(), remote as more_refs:
            server = _server(log, scratch / "shop" if goal.has_folder else scratch)
            # Codex starts only in a repository.
            trouble = player.play(Chat(goal.request, server, log, repository(scratch / "empty"), seconds))
            is_reached = bool(goal.is_reached(State(refs | more_refs)))
        calls = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    return {"goal": name, "is_reached": is_reached, "trouble": trouble, "calls": calls}


def _workspaces():
    from tests.support.workspaces import hosting

    return hosting()


def _server(log: Path, folder: Path) -> list[str]:
    """Clients pass few variables on to a server, so the command itself sets them."""
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("AFTERCHAT_", "XDG_CACHE"))]
    recording = [sys.executable, "-I", recorder.__file__, str(log), str(folder)]
    return ["env", *kept, *recording, *FORKED_COMMAND, "mcp", "--agent", world.MODEL]
