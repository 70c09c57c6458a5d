"""The main commands, from end to end, on whatever system runs this file with the Python that Afterchat is installed in.

It needs no pytest, so that scripts/test-wine can run it. Arguments name the steps to take after the first.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import httpx2
import psutil
from mcp import Client, StdioServerParameters

from afterchat.system import processes, shell

COMMAND = os.environ.get("JOURNEY_COMMAND") or shell.which(str(Path(sys.executable).with_name("afterchat")))
SAMPLES = Path(__file__).parents[1] / "samples"
WORDS = "Корзина 購物車 é"
# It leaves a grandchild running, whose parent is gone.
CHECK = """\
import pathlib, subprocess, sys
left = subprocess.Popen([sys.executable, "-c", "import threading; threading.Event().wait(600)"])
pathlib.Path("../left.pid").write_text(str(left.pid))
sys.exit(0 if pathlib.Path("src/answer").exists() else 3)
"""
ROLE = """\
import os, pathlib, subprocess, sys
step, task = os.environ["AFTERCHAT_HARNESS_STEP"], os.environ["AFTERCHAT_HARNESS_TASK"]
if step == "build":
    pathlib.Path("built").write_text("yes")
if step == "review":
    scores = "function=9,depth=9,robustness=9,clarity=9"
    sys.exit(subprocess.call(f'afterchat review {task} --pass 1 "Ran it" --scores {scores}', shell=True))
print("AGREED")
"""


def afterchat(*arguments, stdin=b"", exits=0, **variables):
    source = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, env=os.environ | variables, timeout=900, **source
    )
    said = (done.stdout + done.stderr * bool(exits)).decode()
    assert done.returncode == exits and b"Traceback" not in done.stderr, (arguments, done)
    return said


def has(text, *wanted):
    assert all(one in text for one in wanted), text


def git(*arguments):
    subprocess.run([shell.program("git"), *arguments], check=True, capture_output=True, stdin=subprocess.DEVNULL)


def records():
    git("init", "-b", "main")
    git("config", "user.name", "Test"), git("config", "user.email", "test@example.com")
    Path("check.py").write_text(CHECK)
    git("add", "."), git("commit", "-m", "Start")
    has(afterchat("init", "SHOP"), "Created the project SHOP")
    body = f"Redis lost them at each restart.\n{WORDS}"
    afterchat("note", "add", "Keep carts in PostgreSQL", "--kind", "decision", "--body", "-", stdin=body.encode())
    has(afterchat("task", "add", WORDS, "--context", "See SHOP-N1."), f"{WORDS}\nLinks: mentions SHOP-N1.\n")
    has(afterchat("search", "why not redis"), "SHOP-N1")
    has(afterchat("purge", "SHOP-N1", stdin=None, exits=1), "--as-owner")


def files():
    for name, wanted in (("report.pdf", "Причина"), ("report.docx", "|"), ("stock.xlsx", "|")):
        ref = afterchat("file", "add", SAMPLES / name).split()[0]
        has(afterchat("file", "read", ref), wanted)
    has(afterchat("file", "add", SAMPLES / "report.pdf"), "stored under this name already")
    has(afterchat("file", "add", SAMPLES, exits=1), "is a folder")
    content = b"one\r\ntwo\n\x1a three"
    ref = afterchat("file", "add", "-", "--name", "C:a?.log", stdin=content).split()[0]
    assert afterchat("file", "download", ref, "-").encode() == content
    copy = Path(afterchat("file", "download", ref, "..").strip())
    assert copy.name in os.listdir("..") and copy.read_bytes() == content  # noqa: PTH208
    [stored] = (one for one in Path("../store/files").glob("*/*") if one.read_bytes() == content)
    with stored.open("rb"):
        afterchat("file", "add", "-", "--name", "twin.log", stdin=content)
        twin = json.loads(afterchat("file", "list", "--json"))["items"][0]["ref"]
        afterchat("purge", twin, "--as-owner"), afterchat("purge", ref, "--as-owner")
    afterchat("purge", ref, "--as-owner")
    assert not stored.exists()
    afterchat("credential", "add", "deploy", "--env", "TOKEN", "--as-owner", stdin=b"a secret of some length")


def work():
    check = shell.for_the_system([sys.executable, "check.py"])
    afterchat("project", "set", "SHOP", "--verify", f"echo first\n{check}", "--as-owner")
    afterchat("start", "SHOP-1", "--scope", Path("src").absolute())
    has(afterchat("finish", "-m", "Not yet", exits=1), "[exit 3]")
    Path("src").mkdir(), Path("src/answer").write_text("42\n")
    afterchat("finish", "-m", "Done")
    assert json.loads(afterchat("show", "SHOP-1", "--json"))["items"][0]["status"] == "done"
    left = int(Path("../left.pid").read_text())
    assert not psutil.pid_exists(left) or psutil.Process(left).status() == psutil.STATUS_ZOMBIE
    git("add", "."), git("commit", "-m", "Answer")


def clients():
    from afterchat.clients import CLIENTS
    from afterchat.clients.base import Place

    for client in ("claude", "codex", "gemini", "opencode", "cursor", "vscode", "vibe"):
        afterchat("connect", client, "--yes")
        if client == "claude":
            has(afterchat("doctor"), "the start hook gives", "writes go to SHOP")
            file = CLIENTS[client].hooks_file(Place(Path.cwd(), "user" if sys.platform == "win32" else "local"))
            [hook] = json.loads(file.read_bytes())["hooks"]["SessionStart"][0]["hooks"]
            answer = subprocess.run(shell.words(hook["command"]), input=b"{}", capture_output=True)
            has(answer.stdout.decode(), "# Briefing on SHOP")
        afterchat("connect", client, "--remove", "--yes")
    assert not Path(".claude").exists()


def stdio():
    async def chat():
        async with Client(StdioServerParameters(command=COMMAND, args=["mcp"], env=dict(os.environ))) as client:

            async def call(tool, **arguments):
                result = await asyncio.wait_for(client.call_tool(tool, arguments), 120)
                assert not result.is_error, result
                return result.content[0].text

            has(await call("briefing"), "SHOP-N1")
            has(await call("create_note", title=f"{WORDS} again"), WORDS)
            has(await call("create_file", path=f"file://{Path('check.py').absolute()}"), "check.py")
            has(await call("search", query="redis"), "SHOP-N1")

    asyncio.run(chat())


def meaning():
    """With the model that JOURNEY_MODEL names, if any."""
    if model := os.environ.get("JOURNEY_MODEL"):
        os.environ["AFTERCHAT_EMBEDDINGS"] = model
        afterchat("reindex")
        has(afterchat("search", "--type", "decision", "database for shopping baskets"), "SHOP-N1")
        stdio()
        os.environ["AFTERCHAT_EMBEDDINGS"] = "off"


def web():
    token = json.loads(afterchat("agent", "add", "web", "--write", "SHOP", "--as-owner", "--json"))["token"]
    with processes.group([COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as server:
        link = next(filter(None, (re.search(rb"(http\S+)/sign-in/\S+", line) for line in server.stdout)))
        url = link[1].decode()
        with httpx2.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=120) as browser:
            page = browser.get(link[0].decode()).text
            for asset in re.findall(r'"(/static/[^"]+)"', page):
                browser.get(asset).raise_for_status()
            browser.cookies["afterchat_zone"] = "Asia/Tokyo"
            for path in ("/", "/board", "/files", "/history", "/memory", "/workspaces", "/settings/runners"):
                browser.get(path).raise_for_status()
            has(browser.get("/r/SHOP-N1").text, WORDS)
        remote = {"AFTERCHAT_URL": url, "AFTERCHAT_TOKEN": token}
        ref = afterchat("file", "add", SAMPLES / "plan.pptx", **remote).split()[0]
        afterchat("file", "download", ref, "..", **remote)
        assert Path("../plan.pptx").read_bytes() == (SAMPLES / "plan.pptx").read_bytes()
        if sys.platform == "win32":
            has(afterchat("workspace", "add", exits=1), "WSL")


def copies():
    afterchat("project", "add", "AUX")
    (notes := Path("../notes/inner")).mkdir(parents=True)
    (notes / "Заметка.md").write_bytes(f"# Imported\r\n\r\n{WORDS}\r\n".encode())
    afterchat("import", notes.parent, "--project", "AUX")
    afterchat("export", "../export"), afterchat("backup", "../backup.zip")
    has(Path("../export/projects/AUX_/notes/AUX-N1.md").read_text("utf-8"), WORDS)
    other = {"AFTERCHAT_HOME": str(Path("../other").absolute())}
    afterchat("import", "../export", **other)
    afterchat("restore", "../export", "--as-owner", **other)
    afterchat("restore", "../backup.zip", "--as-owner")
    for store in ({}, other):
        has(afterchat("show", "AUX-N1", **store), WORDS)
        has(afterchat("doctor", **store), "events are valid", "all stored files match")


def harness():
    Path("../role.py").write_text(ROLE)
    role = shell.for_the_system([sys.executable, str(Path("../role.py").resolve())])
    afterchat("project", "set", "SHOP", "--verify", "git --version", "--as-owner")
    task = afterchat("task", "add", "Build it", "--acceptance", "It is built").split()[0]
    afterchat("harness", "run", task, "--builder", role, "--reviewer", role, "--max-rounds", 1)
    afterchat("harness", "take")
    assert Path("built").read_text() == "yes"


def main():
    steps, failed = [files, work, clients, stdio, meaning, web, copies, harness], []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (top := Path(scratch, "Zoë's things", "my shop")).mkdir(parents=True)
        for name in [name for name in os.environ if name.startswith("AFTERCHAT_")]:
            del os.environ[name]
        os.environ.update(AFTERCHAT_HOME=str(top.with_name("store")), AFTERCHAT_EMBEDDINGS="off")
        os.chdir(top)
        for step in [records, *(one for one in steps if one.__name__ in sys.argv[1:] or not sys.argv[1:])]:
            start = time.monotonic()
            try:
                step()
            except Exception:  # noqa: BLE001  A run under Wine is long, so it tells of all its faults.
                traceback.print_exc()
                failed.append(step)
            outcome = "FAILED" if step in failed else "passed"
            print(f"{step.__name__}: {outcome} in {time.monotonic() - start:.0f} s", flush=True)
            if records in failed:
                break
        os.chdir(SAMPLES)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
