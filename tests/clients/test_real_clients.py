"""Only scripts/test-clients runs these. Where they give an approval, they stand for the user of a scratch HOME."""

import json
import os
import re
import subprocess

import pytest

from afterchat.catalog import TOOLS
from afterchat.clients import CLIENTS
from tests.support import recalls
from tests.support.processes import COMMAND, git, repository
from tests.support.scripted_model import Call, scripted_model
from tests.support.work import InCheckout, write

NAMES = ("claude", "codex", "gemini", "opencode")
QUIET = dict.fromkeys(("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"), "1")


def environment(desk):
    """With none of Afterchat's settings, as a client that is started from the desktop has."""
    return {"PATH": os.environ["PATH"], "HOME": str(desk.home), "GEMINI_CLI_TRUST_WORKSPACE": "true", **QUIET}


def approve_in_codex(desk):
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


def chat(desk, name, tmp_path, *answers, cwd=None, more=(), prompt="hi"):
    with scripted_model(*answers) as model, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(desk.home))
        run = CLIENTS[name].probe(model.url, tmp_path, desk.shop)
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        folder = cwd or desk.shop
        variables = environment(desk) | run.environment | {"PWD": str(folder)}
        arguments = [prompt if word == "hi" else word for word in run.arguments]
        done = subprocess.run([*arguments, *more], cwd=folder, env=variables, **options)
    assert done.returncode == 0 and model.requests, done.stdout + done.stderr
    return model.requests


def missing_tools(request):
    return [tool for tool in list(TOOLS)[:17] if TOOLS[tool].description[:60] not in request]


@pytest.mark.parametrize("scope", ["project", "user"])
def test_each_gets_the_tools_and_the_briefing_at_once_with_the_note_of_the_one_before(desk, owner, tmp_path, scope):
    owner.note(earlier := "Ёж was here first")
    for name in NAMES:
        connect(desk, name, "--scope", scope)
    for name in NAMES:
        title = f"Saved through {name}"
        first, *_ = chat(desk, name, tmp_path, Call("afterchat", "create_note", {"title": title}))
        assert missing_tools(first) == [], name
        assert (first.count("# Briefing on SHOP"), earlier in first) == (1, True), name
        saved = owner.list_items(type="note").items[0]
        assert (saved.title, saved.project, saved.created_by) == (title, "SHOP", f"{name}-shop")
        earlier = title


@pytest.mark.parametrize("name", NAMES)
def test_it_is_connected_in_subfolders_and_new_worktrees_and_nowhere_else(desk, owner, tmp_path, name):
    connect(desk, name)
    assert git(desk.shop, "status", "--porcelain") == ""
    git(desk.shop, "worktree", "add", tmp_path / "second")
    for folder in (desk.shop / "src", tmp_path / "second", tmp_path / "second/docs"):
        folder.mkdir(exist_ok=True)
        first, *_ = chat(desk, name, tmp_path, Call("afterchat", "create_note", {"title": folder.name}), cwd=folder)
        assert (missing_tools(first), first.count("# Briefing on SHOP")) == ([], 1), folder
        saved = owner.list_items(type="note").items[0]
        assert (saved.title, saved.created_by) == (folder.name, f"{name}-shop")
    [first] = chat(desk, name, tmp_path, cwd=repository(tmp_path / "other"))
    assert len(missing_tools(first)) == 17 and "# Briefing" not in first


@pytest.mark.parametrize("name", NAMES)
def test_titles_prompts_and_resources_are_not_in_the_first_request(desk, owner, tmp_path, name):
    owner.task("One that would be listed")
    connect(desk, name)
    [first] = chat(desk, name, tmp_path)
    assert missing_tools(first) == []
    assert not re.search("Get the briefing|Catch me up|save_decisions|afterchat://", first)
    # Codex has its tools for resources, or not, whatever a server declares.
    assert name == "codex" or not re.search("mcp_?resource", first, re.IGNORECASE)


@pytest.mark.parametrize("name", NAMES)
def test_its_shell_is_its_agent(desk, owner, tmp_path, name):
    connect(desk, name)
    command = f"{COMMAND[0]} note add 'From its shell'"
    call, allowing = {
        "claude": (Call(None, "Bash", {"command": command}), ["--allowedTools", "Bash"]),
        "codex": (Call(None, "exec_command", {"cmd": command, "yield_time_ms": 30_000}), ["-s", "danger-full-access"]),
        "gemini": (Call(None, "run_shell_command", {"command": command}), ["--approval-mode", "yolo"]),
        "opencode": (Call(None, "bash", {"command": command, "description": "Add a note"}), []),
    }[name]
    requests = chat(desk, name, tmp_path, call, more=allowing)
    assert [note.created_by for note in owner.list_items(type="note").items] == [f"{name}-shop"], requests[-1][-1500:]


def test_claude_is_briefed_once_when_connected_at_both_scopes(desk, tmp_path):
    connect(desk, "claude")
    connect(desk, "claude", "--scope", "user")
    [first] = chat(desk, "claude", tmp_path)
    assert (missing_tools(first), first.count("# Briefing on SHOP")) == ([], 1)


def probed(desk, exits):
    said = desk.run("doctor", "--probe", env=environment(desk), exits=exits).stdout
    return said, re.findall(r"\[(\w+)\] (\w+) probe", said)


def test_the_probe_passes_for_each(desk, owner):
    for name in NAMES:
        connect(desk, name)
    said, results = probed(desk, 0)
    assert results == [("pass", name) for name in NAMES for _ in ("tools", "briefing", "prompt hook")], said
    assert "[warn]" not in said and len(owner.audit().never_briefed) == len(NAMES)


@pytest.mark.parametrize(
    ("name", "file", "setting"),
    [("codex", ".codex/config.toml", "omit_tools_from"), ("claude", ".claude.json", "alwaysLoad")],
)
def test_without_its_setting_the_tools_are_really_missing_and_doctor_names_it(desk, name, file, setting):
    connect(desk, name)
    write(desk.home, file, re.sub(f'omit_tools_from.*|,\\s*"{setting}": true', "", read(desk.home / file)))
    said, results = probed(desk, 1)
    assert re.search(rf"\[FAIL\] {name} loading: .*{setting}", said)
    assert results == [("FAIL", name), ("pass", name), ("pass", name)], said


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_stop_hook_has_the_model_asked_once(desk, owner, tmp_path, name):
    connect(desk, name, "--stop-hook")
    InCheckout(type(owner)(f"{name}-shop", is_agent=True), desk.shop).started()
    assert ["with no handover" in request for request in chat(desk, name, tmp_path)] == [False, True]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_told_of_its_goal_and_of_a_file_once(endpoint, desk, owner, tmp_path, name):
    for title, body, paths in (recalls.CENTS, recalls.CARTS):
        owner.note(title, body=body, kind="decision", tier="archive", paths=paths)
    write(desk.shop, "src/cart.py")
    connect(desk, name)
    file = str(desk.shop / "src/cart.py")
    call, allowing = {
        "claude": (Call(None, "Read", {"file_path": file}), []),
        "codex": (Call(None, "exec_command", {"cmd": "sed -n 1,9p src/cart.py"}), ["-s", "danger-full-access"]),
        "gemini": (Call(None, "read_file", {"file_path": file}), []),
        "opencode": (Call(None, "read", {"filePath": file}), []),
    }[name]
    requests = chat(desk, name, tmp_path, call, call, more=allowing, prompt=recalls.GOAL)
    counts = [(request.count(recalls.CENTS[1]), request.count(recalls.CARTS[1])) for request in requests]
    assert counts == [(1, 0), (1, 1), (1, 1)], requests[-1][-3000:]


def test_codex_is_told_of_a_file_that_it_patches(desk, owner, tmp_path):
    title, body, paths = recalls.CARTS
    owner.note(title, body=body, kind="decision", tier="archive", paths=paths)
    connect(desk, "codex")
    patch = "*** Begin Patch\n*** Add File: src/cart.py\n+pass\n*** End Patch"
    call = Call(None, "exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})
    requests = chat(desk, "codex", tmp_path, call, more=["-s", "danger-full-access"])
    assert [body in request for request in requests] == [False, True], requests[-1][-3000:]


def test_a_subagent_of_claude_gets_the_pinned_rules_and_its_own_notes_on_files(desk, owner, tmp_path):
    title, body, paths = recalls.CARTS
    owner.note(title, body=body, kind="decision", tier="archive", paths=paths)
    owner.note("Never deploy on Fridays", kind="rule", tier="pinned")
    write(desk.shop, "src/cart.py")
    connect(desk, "claude")
    read_it = Call(None, "Read", {"file_path": str(desk.shop / "src/cart.py")})
    job = {"description": "Look", "prompt": "Look around", "subagent_type": "Explore", "run_in_background": False}
    requests = chat(desk, "claude", tmp_path, read_it, Call(None, "Agent", job), read_it)
    own = [request for request in requests if "# Briefing on" not in request]
    assert [(one.count("Never deploy on Fridays"), one.count(body)) for one in own] == [(1, 0), (1, 1)]
