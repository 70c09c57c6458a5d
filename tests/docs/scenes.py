"""What each page's examples take for granted. All begin in ~/code/shop, which is bound to SHOP.

A scene is named after its page, and gives the address of its server if it starts one.
"""

import json
import zipfile
from pathlib import Path

from tests.support import workspaces
from tests.support.commits import committed
from tests.support.processes import afterchat, git, serving


def access(owner, stack, monkeypatch):
    owner.create_project(key="FARM")
    owner.new_person("ben").create_project(key="LAB")


def api(owner, stack, monkeypatch):
    Path("build.log").write_text("Build failed: out of memory\n")
    monkeypatch.setenv("TOKEN", owner.add_agent(name="script", write="SHOP").token)
    return stack.enter_context(serving("--no-runner")).url


def commits(owner, stack, monkeypatch):
    owner.create_task(project="SHOP", title="Import large exports")
    message = "Add the jsonl reader\n\nExports of a gigabyte did not fit in memory. Closes SHOP-1."
    committed(Path.cwd(), message, "src/reader.py", "pass\n" * 50)


def copies(owner, stack, monkeypatch):
    owner.create_task(project="SHOP", title="Pay by card")


def files(owner, stack, monkeypatch):
    lines = ["INFO checkpoint complete"] * 611 + ["FATAL out of memory while building the index"]
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.writestr("logs/db.log", "\n".join(lines) + "\n")
        archive.writestr("logs/web.log", "GET /cart 200\n")


def importing(owner, stack, monkeypatch):
    issues = [
        {"id": "bd-a1b", "title": "Pay by card", "status": "open", "priority": 1},
        {"id": "bd-c2d", "title": "Send receipts", "dependencies": [{"depends_on_id": "bd-a1b", "type": "blocks"}]},
        {"id": "bd-e3f", "title": "Use Redis", "status": "tombstone"},
    ]
    (Path.home() / "plan.csv").write_text("Trabajo,Fase\nOpen the shop,Live\n")
    Path(".beads").mkdir()
    Path(".beads/issues.jsonl").write_text("".join(json.dumps(one) + "\n" for one in issues))


def landing(owner, stack, monkeypatch):
    owner.update_project(key="SHOP", verify="test -f pay.py")
    git(".", "switch", "-c", "cards")
    afterchat("start", "Take the payment", cwd=Path.cwd())
    committed(Path.cwd(), "Take the payment", "pay.py", "def pay(): ...\n")
    afterchat("finish", cwd=Path.cwd())
    git(".", "switch", "main")


def runners(owner, stack, monkeypatch):
    owner.add_agent(name="codex", write="SHOP")


def search(owner, stack, monkeypatch):
    owner.create_task(project="SHOP", title="Cache the product pages in Redis")


def work(owner, stack, monkeypatch):
    Path("src/cart").mkdir(parents=True)
    Path("src/cart/store.py").write_text('STORE = "redis"\n')
    Path("test.sh").write_text("grep -q table src/cart/store.py\n")
    git(".", "add", ".")
    git(".", "commit", "-m", "Keep carts in Redis")


def in_a_workspace(owner, stack, monkeypatch):
    workspaces.require("sandbox")
    owner.add_agent(name="codex", write="SHOP")
    (Path.home() / ".netrc").write_text("machine example.com login shop password correct-horse\n")
    return stack.enter_context(workspaces.hosting()).url


SCENES = {one.__name__: one for one in (access, api, commits, copies, files, importing, runners, search, work)}
SCENES["landing"] = landing
SCENES["workspaces"] = in_a_workspace
