"""Only scripts/test-clients runs these. Where they give an approval, they stand for the user of a scratch HOME."""

import json
import os
import re
import subprocess

import pytest

from afterchat.clients import CLIENTS
from afterchat.mcp.tools import TOOLS
from tests.support.scripted_model import Call, scripted_model
from tests.support.work import InCheckout, write

NAMES = ("claude", "codex", "gemini", "opencode")
QUIET = dict.fromkeys(("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"), "1")


def environment(desk):
    """With none of Afterchat's settings, as a client that is started from the desktop has."""
    return {"PATH": os.environ["PATH"], "HOME": str(desk.home), "GEMINI_CLI_TRUST_WORKSPACE": "true", **QUIET}


def approve_in_codex(desk):
    write(
        desk.home,
        ".codex/config.toml",
        f'{read(desk.home / ".codex/config.toml")}\n[projects."{desk.shop}"]\ntrust_level = "trusted"\n',
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=desk.shop, env=environment(desk), **pipes) as codex:
        for number, method, params in (
            (1, "initialize", {"clientInfo": {"name": "tests", "version": "1"}}),
            (2, "hooks/list", {"cwds": [str(desk.shop)]}),
        ):
            print(json.dumps({"id": number, "method": method, "params": params}), file=codex.stdin, flush=True)
            answer = next(one for one in map(json.loads, codex.stdout) if one.get("id") == number)
    with (desk.home / ".codex/config.toml").open("a") as config:
        for hook in answer["result"]["data"][0]["hooks"]:
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


def read(file):
    return file.read_text() if file.exists() else ""


def connect(desk, name, *options):
    write(
        desk.home,
        ".claude/settings.json",
        read(desk.home / ".claude/settings.json") or '{"permissions": {"allow": ["mcp__afterchat"]}}',
    )
    desk.run("connect", name, *["--trust"] * (name == "gemini"), *options)
    if name == "codex":
        approve_in_codex(desk)


def chat(desk, name, tmp_path, note=None):
    answers = [Call("afterchat", "create_note", note)] if note else []
    with scripted_model(*answers) as model, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(desk.home))
        run = CLIENTS[name].probe(model.url, tmp_path, desk.shop)
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        done = subprocess.run(run.arguments, cwd=desk.shop, env=environment(desk) | run.environment, **options)
    assert done.returncode == 0 and model.requests, done.stdout + done.stderr
    return model.requests


@pytest.mark.parametrize("scope", ["project", "user"])
def test_each_gets_the_tools_and_the_briefing_at_once_with_the_note_of_the_one_before(desk, owner, tmp_path, scope):
    owner.note(earlier := "Ёж was here first")
    for name in NAMES:
        connect(desk, name, "--scope", scope)
    for name in NAMES:
        first, *_ = chat(desk, name, tmp_path, {"title": (title := f"Saved through {name}")})
        assert [tool for tool in list(TOOLS)[:17] if TOOLS[tool].description[:60] not in first] == [], name
        assert (first.count("# Briefing on SHOP"), earlier in first, "If its tools are not in view" in first) == (
            1,
            True,
            True,
        ), name
        saved = owner.list_items(type="note").items[0]
        assert (saved.title, saved.project, saved.created_by) == (title, "SHOP", f"{name}-shop")
        earlier = title


def probed(desk, exits):
    said = desk.run("doctor", "--probe", env=environment(desk), exits=exits).stdout
    return said, re.findall(r"\[(\w+)\] (\w+) probe", said)


def test_the_probe_passes_for_each(desk, owner):
    for name in NAMES:
        connect(desk, name)
    said, results = probed(desk, 0)
    assert results == [("pass", name) for name in NAMES for _ in ("tools", "briefing")], said
    assert "[warn]" not in said and len(owner.audit().never_briefed) == len(NAMES)


@pytest.mark.parametrize(
    ("name", "file", "setting"),
    [("codex", ".codex/config.toml", "omit_tools_from"), ("claude", ".mcp.json", "alwaysLoad")],
)
def test_without_its_setting_the_tools_are_really_missing_and_doctor_names_it(desk, name, file, setting):
    connect(desk, name)
    write(desk.shop, file, re.sub(f'omit_tools_from.*|,\\s*"{setting}": true', "", read(desk.shop / file)))
    said, results = probed(desk, 1)
    assert re.search(rf"\[FAIL\] {name} loading: .*{setting}", said)
    assert results == [("FAIL", name), ("pass", name)], said


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_stop_hook_has_the_model_asked_once(desk, owner, tmp_path, name):
    connect(desk, name, "--stop-hook")
    InCheckout(type(owner)(f"{name}-shop", is_agent=True), desk.shop).started()
    assert ["with no handover" in request for request in chat(desk, name, tmp_path)] == [False, True]
