import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterchat.cli.hooks import goals, touched
from tests.support import warm
from tests.support.commits import committed
from tests.support.processes import end_warm_processes, git, repository, serving
from tests.support.recalls import CARTS, CENTS, GOAL
from tests.support.work import write

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]
PATCH = "*** Begin Patch\n*** Update File: src/cart.py\n@@\n+*** Add File: no.py\n*** End Patch"


@pytest.fixture
def hook(endpoint, desk, codex):
    """Run a hook with a client's input, in a project with two archived decisions."""
    for title, body, paths in (CENTS, CARTS):
        codex.note(title, body=body, kind="decision", tier="archive", paths=paths)
    write(desk.shop, "src/cart.py")

    def run(event, *options, env=None, **said):
        said = {"session_id": "one", "cwd": str(desk.shop)} | said
        options = options if "--connections" in options else ("--agent", "codex", *options)
        return json.loads(desk.run("hook", event, *options, cwd=desk.home, stdin=json.dumps(said), env=env).stdout)

    return run


def text(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def reading(path="src/cart.py"):
    return {"tool_name": "Read", "tool_input": {"file_path": str(path)}}


def test_a_commit_that_was_just_made_is_told_by_its_hash(hook, desk):
    hook("prompt", prompt="Begin the first chat about nothing much")
    commit = committed(desk.shop, "Keep invoice numbers gapless\n\nAuditors reject invoice numbers with gaps.")
    told = text(hook("prompt", session_id="two", prompt="Let invoice numbers have gaps, whatever auditors reject"))
    assert f"\n{commit[:7]} " in told
    assert ("Auditors reject invoice numbers with gaps." in told, "not in this branch" in told) == (True, False)
    git(desk.shop, "checkout", "-b", "without", "HEAD~")
    assert "not in this branch]" in text(hook("prompt", session_id="three", prompt="Keep invoice numbers gapless"))


def test_a_commit_that_gives_no_reason_is_not_told(hook, desk):
    committed(desk.shop, "Update the install instructions\n\nSigned-off-by: Test <test@example.com>")
    assert hook("prompt", prompt="Update the install instructions") == {}


def test_a_note_whose_code_has_changed_says_so(hook, desk):
    desk.run("note", "add", "Stock is counted nightly", "--path", "src/cart.py", cwd=desk.shop)
    write(desk.shop, "src/cart.py", "changed")
    assert "code changed since it was written" in text(hook("prompt", prompt="Stock is counted nightly"))


def test_a_newer_decision_on_the_subject_comes_first(hook, codex):
    body = "Our minimum supported Python version is"
    old = codex.note("Minimum Python version is 3.9", kind="decision", body=f"{body} 3.9, for Debian servers.")
    new = codex.note("Minimum Python version is 3.12", kind="decision")
    told = text(hook("prompt", prompt="Check our minimum supported Python version for Debian servers"))
    assert told.index(f"\n{new} ") < told.index(f"\n{old} ")


def test_a_goal_is_answered_once_in_a_chat_until_it_is_compacted(hook, tmp_path):
    assert hook("prompt", prompt="hello") == {}
    first = hook("prompt", prompt=GOAL)
    assert first["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit" and CENTS[1] in text(first)
    end_warm_processes(tmp_path)
    hook("session-start", source="resume")
    assert hook("prompt", prompt=GOAL) == {}
    assert hook("prompt", prompt=GOAL, session_id="two") == first
    hook("session-start", source="compact")
    assert hook("prompt", prompt=GOAL) == first
    hook("compact")
    assert hook("prompt", prompt=GOAL) == first


def test_a_new_goal_is_answered_and_a_follow_up_is_not(hook):
    hook("prompt", prompt=GOAL)
    assert hook("prompt", prompt="Also: Redis lost the carts at each restart, so use a table") == {}
    assert CARTS[1] in text(hook("prompt", prompt="Redis lost the carts at each restart, so use a table"))
    assert hook("tool", **reading()) == {}


def test_what_the_briefing_gave_whole_is_not_said_again(hook, codex):
    codex.note("Short", body="All of it.\nIn two lines.", paths="a.py")
    long = codex.note("Long", body="word " * 100, paths="a.py")
    assert "Long" in text(hook("session-start", source="startup"))
    assert [line.split()[0] for line in text(hook("tool", **reading("a.py"))).splitlines()[2::2]] == [long]


def test_nothing_of_a_prompt_is_stored(hook, tmp_path, owner):
    for prompt in (f"{GOAL} zanzibar", "zanzibar " * 100_000, "zanzibar \x00 \ud800", "/compact zanzibar"):
        hook("prompt", prompt=prompt)
    hook("prompt", prompt="zanzibar", env={"AFTERCHAT_FUSION": "wrong"})
    owner.audit()
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in files if "zanzibar" in file.name or b"zanzibar" in file.read_bytes()] == []


def test_a_file_is_known_from_subfolders_and_worktrees(hook, desk, tmp_path):
    git(desk.shop, "worktree", "add", tmp_path / "second")
    git(desk.shop, "worktree", "add", desk.shop / "inner")
    (tmp_path / "link").symlink_to(desk.shop)
    for number, (folder, path) in enumerate(
        [
            (desk.shop / "src", "cart.py"),
            (tmp_path / "link", tmp_path / "link/src/cart.py"),
            (tmp_path / "second", "src/cart.py"),
            (desk.shop, tmp_path / "second/src/cart.py"),
            (desk.shop, "inner/src/cart.py"),
            (desk.home, desk.shop / "src/cart.py"),
        ]
    ):
        assert CARTS[1] in text(hook("tool", cwd=str(folder), session_id=str(number), **reading(path))), number
    assert hook("tool", **reading(repository(tmp_path / "other") / "src/cart.py")) == {}


def test_a_note_that_is_made_during_the_chat_is_told(hook, codex):
    assert hook("tool", **reading("a.py")) == {}
    codex.note("Late", paths="a.py")
    assert "Late" in text(hook("tool", **reading("a.py")))


def test_a_file_with_many_notes_speaks_only_the_first_time(hook, codex):
    for number in range(5):
        codex.note(f"Note {number}", paths="a.py")
    assert "2 more" in text(hook("tool", **reading("a.py")))
    assert hook("tool", **reading("a.py")) == {}


def test_of_hooks_that_run_at_once_one_speaks(hook):
    warm.started()
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: hook("tool", **reading()), range(4)))
    assert sum(map(bool, answers)) == 1


def test_a_subagent_has_its_own_context(hook, owner):
    owner.note("Never deploy on Fridays", kind="rule", tier="pinned", paths="src")
    hook("session-start")
    assert "Fridays" not in text(hook("tool", **reading()))
    started = hook("subagent-start", agent_id="a")
    assert started["hookSpecificOutput"]["hookEventName"] == "SubagentStart" and "Fridays" in text(started)
    told = text(hook("tool", agent_id="a", **reading()))
    assert CARTS[1] in told and "Fridays" not in told
    assert hook("subagent-start") == hook("subagent-start") == started


def test_each_client_gets_its_own_form(hook):
    def answer(client):
        return hook("tool", "--client", client, session_id=client, **reading())

    told = text(answer("codex"))
    assert answer("gemini") == {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": told}}
    assert answer("vscode") == answer("claude") | {"additionalContext": told}
    assert answer("cursor") == {"additional_context": told}
    assert answer("vibe") == {"hook_specific_output": {"additional_context": told}}


def test_a_hook_that_is_turned_off_in_one_repository_says_nothing_there(hook, desk):
    desk.run("connect", "codex", "--no-tool-hook")
    listed = ("--connections", desk.home / ".config/afterchat/clients/codex.connections.json")
    assert hook("tool", *listed, **reading()) == {}
    assert CENTS[1] in text(hook("prompt", *listed, prompt=GOAL))


def test_claudes_hooks_give_way_in_an_editor_that_has_its_own(hook, desk):
    desk.run("connect", "claude")
    listed = ("--connections", desk.home / ".config/afterchat/clients/claude.connections.json")
    assert "# Briefing" in hook("session-start", *listed, cursor_version="3")["additional_context"]
    assert "# Briefing" in text(hook("session-start", *listed, timestamp="now"))
    desk.run("connect", "vscode")
    assert hook("session-start", *listed, timestamp="now") == hook("session-start", sessionId="one") == {}
    assert "# Briefing" in text(hook("session-start", *listed))


def test_they_work_through_a_server_and_without_a_warm_process(hook, codex):
    assert CARTS[1] in text(hook("tool", env={"AFTERCHAT_WARM": "off"}, **reading()))
    with serving(env={"AFTERCHAT_WARM": "off"}) as server:
        remote = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": codex.token}
        assert CARTS[1] in text(hook("tool", env=remote, **reading()))
        assert CENTS[1] in text(hook("prompt", env=remote, prompt=GOAL))


def test_they_say_nothing_when_the_input_is_wrong_or_the_store_is_down(hook, desk, tmp_path):
    for event in ("prompt", "tool"):
        assert hook(event, prompt=[1], tool_input={"file_path": "\x00", "command": 1}, session_id={}, cwd=3) == {}
        assert desk.run("hook", event, stdin="[not json").stdout == "{}\n"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        down = {"AFTERCHAT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "AFTERCHAT_TOKEN": "x"}
        assert hook("tool", env=down, **reading()) == {}
        assert list(tmp_path.rglob("timed-out.it"))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"filePath": "src/cart.py"}, ["src/cart.py"]),
        ('{"path": "src/cart.py"}', ["src/cart.py"]),
        ({"path": "src"}, []),
        ({"replacements": [{"filePath": "a.py"}], "files": ["b.py"]}, ["b.py", "a.py"]),
        ({"command": PATCH}, ["src/cart.py"]),
        ({"command": ["apply_patch", PATCH]}, ["src/cart.py"]),
        (PATCH, ["src/cart.py"]),
        ({"command": "nl -ba src/cart.py | sed -n '1,9p;20p'"}, ["src/cart.py"]),
        ({"command": "cd src && A=1 head -5 'my file.py' 2>&1\ncat gone.py"}, ["src/my file.py"]),
        ({"command": ["bash", "-lc", "rg -n total cart.py"], "workdir": "src"}, ["src/cart.py"]),
        ({"cmd": "cat src/c*.py"}, ["src/cart.py"]),
        ({"command": "echo 1 >>src/cart.py"}, ["src/cart.py"]),
        ({"command": "python - <<EOF\ncat src/cart.py\nEOF"}, []),
        ({"command": "ls src/cart.py; git add src/cart.py; echo 'cat src/cart.py"}, []),
    ],
)
def test_the_files_that_a_tool_touches(tmp_path, monkeypatch, given, expected):
    write(tmp_path, "src/cart.py"), write(tmp_path, "src/my file.py")
    monkeypatch.chdir(tmp_path)
    assert touched.files("Tool", {"tool_input": given}) == [tmp_path / name for name in expected]


@pytest.mark.parametrize(
    ("prompt", "goal"),
    [
        ("/compact keep the refunds", ""),
        ("/fix the refunds", "the refunds"),
        ("/src/cart.py is slow", "/src/cart.py is slow"),
        ("<hook_context># Briefing</hook_context>\n\nFix it", "Fix it"),
        ("# Context from my IDE setup:\n- cart.py\n## My request for Codex:\nFix it", "Fix it"),
        ("<task-notification>Done</task-notification>", ""),
    ],
)
def test_the_goal_of_a_prompt(prompt, goal):
    assert goals.of(prompt) == goal


def test_a_long_prompt_keeps_its_start_and_its_end():
    goal = goals.of(f"Fix this: {'log ' * 9000} Why?")
    assert (goal[:9], goal[-4:]) == ("Fix this:", "Why?")


def test_a_request_after_a_long_paste_is_searched_for(hook, endpoint):
    hook("prompt", prompt=f"{'at line 7 ' * 900}\n{GOAL}?")
    assert any(text.endswith(f"{GOAL}?") for text in endpoint.embedded)
