"""The benchmark of goals through the real clients. Only scripts/test-clients runs these."""

import subprocess
import sys

import pytest

from afterchat.clients import CLIENTS
from tests.clients.test_real_clients import environment
from tests.clients.test_real_harness import CODEX, ROLES
from tests.support.processes import ROOT
from tests.support.scripted_model import Call, scripted_model
from tests.support.work import write


@pytest.mark.parametrize("client", ROLES)
def test_an_agents_wrong_call_is_listed_and_its_goal_judged(desk, tmp_path, client):
    moves = [Call("afterchat", "update_task", {"ref": "FARM-1", "move_to": key}) for key in ("SHOPPE", "SHOP")]
    with scripted_model(*moves, "Moved") as model:
        told = environment(desk) | {"STAND_IN": "stand-in", "AFTERCHAT_EMBEDDINGS": "off"}
        if client != "codex":
            told |= CLIENTS[client].probe(model.url, tmp_path, desk.shop).environment
        write(desk.home, ".codex/config.toml", CODEX.format(model.url))
        command = [sys.executable, "-m", "bench.goals", "move", "--agent", ROLES[client]]
        done = subprocess.run(command, cwd=ROOT, env=told, capture_output=True, text=True)
    assert done.stdout.startswith("move: reached, 2 calls, 1 wrong\n"), done.stdout + done.stderr
