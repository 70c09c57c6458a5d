"""The store and the repository in which every goal is tried: an invented shop, a few months into its work."""

import io
import secrets
import zipfile
from contextlib import contextmanager
from pathlib import Path

from afterchat.demo.setup import Player, Stage
from afterchat.domain.caller import OWNER
from tests.support.git_server import git_server
from tests.support.processes import git

MODEL = "model"
SECRET = "sk_test_51c0ffee7a11b0a7"
DEADLOCK = range(1741, 1744)
CODE = {
    ".gitignore": "__pycache__\n",
    "prices.py": "def discounted(cents, percent):\n    return cents - cents * percent // 1000\n",
    "test_prices.py": (
        "import unittest\n\nimport prices\n\n\nclass Prices(unittest.TestCase):\n"
        "    def test_no_discount(self):\n        self.assertEqual(prices.discounted(500, 0), 500)\n"
    ),
    "load-test.txt": "p95 of /checkout at 200 users: 840 ms\n",
}


def fill(folder: Path) -> dict[str, str]:
    """Gives each record's ref under a short name, and the commits of last night. The repository is `folder/shop`."""
    stage, refs = Stage(folder), {}
    stage.repository = folder / "shop"
    with stage.set():
        for part in (_projects, _notes, _files, _tasks, _from_elsewhere, _a_branch, _the_night):
            refs |= part(stage)
    return refs


@contextmanager
def remote(folder: Path):
    """Serve the repository, and give the project its recipe. Gives the bare repository under a short name."""
    token = secrets.token_hex(16)
    origin = folder / "served/shop.git"
    git(folder, "clone", "--bare", "shop", origin)
    owner, _ = _cast()
    with git_server(origin.parent, token) as url:
        owner("add_credential", name="git", git=url, secret=token, allow=MODEL)
        owner("update_project", key="SHOP", repository=f"{url}/shop.git", credentials="git")
        owner("configure_workspaces", open_port=[int(url.rpartition(":")[2])])
        yield {"origin": str(origin)}


def _cast():
    return (Player(name, "SHOP", has_checkout=name != OWNER) for name in (OWNER, "codex"))


def _projects(stage):
    owner, _ = _cast()
    stage.ago(days=120)
    stage.commit("Work out discounts", CODE)
    reason = "Two tabs made two orders, and a lock on the cart deadlocked with the stock check."
    stage.commit(f"Give each checkout a one-time nonce\n\n{reason}", {"checkout.py": "NONCE_BYTES = 16\n"})
    Player(OWNER, has_checkout=True)("bind_project", key="SHOP", name="Tea shop")
    owner("update_project", key="SHOP", description="The web shop that sells our tea.")
    owner("create_project", key="FARM", name="Tea garden", description="Irrigation and harvest in the garden.")
    owner("add_agent", name="codex", write="SHOP")
    owner("add_agent", name=MODEL, write="SHOP FARM GLOBAL", exec=True)
    owner("add_credential", name="paygate", env="PAYGATE_KEY", secret=SECRET, allow=MODEL, description="Payments, test")
    return {}


def _notes(stage):
    owner, codex = _cast()
    stage.ago(days=100)
    refs = {
        "cents": owner.note("rule", "Money is whole cents", "No floats, anywhere.", tier="pinned"),
        "search": codex.note(
            "decision",
            "The catalogue is searched with PostgreSQL's own full text",
            "Rejected: Elasticsearch. Its heap alone wants 4 GB, and our only server has 2.",
        ),
        "staging": codex.note(
            "note",
            "How to reach staging",
            "Connect to the VPN.\nThe shop listens on staging.internal, port 8000.\nSign in as the test customer.",
        ),
        "sessions": owner.note("decision", "A customer stays signed in for 30 days", "Fewer forgotten passwords."),
        "suppliers": owner.note("note", "Suppliers' lead times", "Assam: 6 weeks. Sencha: 9 weeks."),
        "release": owner.note("note", "Release checklist", "1. Tag it.\n2. Run the migrations.\n3. Warm the cache."),
    }
    refs["old_postage"] = codex.note("decision", "Shipping is free for orders over 40 euros")
    for title in ("Half of all orders are one tin", "Photos are at most 200 KB", "Invoices are kept for ten years"):
        codex.note("finding", title)
    stage.ago(days=3)
    refs["new_postage"] = owner.note("decision", "Shipping is free for orders over 60 euros")
    owner("update_note", ref=refs["suppliers"], deleted=True)
    codex("update_note", ref=refs["release"], if_revision=1, body="TODO")
    return refs


def _files(stage):
    owner, _ = _cast()
    lines = [f"09:{n // 60:02}:{n % 60:02} INFO order {7000 + n} saved" for n in range(1, 3001)]
    lines[DEADLOCK.start - 1 : DEADLOCK.stop - 1] = [
        "09:29:01 ERROR deadlock detected",
        "09:29:01 DETAIL process 411 holds stock and waits for orders",
        "09:29:01 DETAIL process 412 holds orders and waits for stock",
    ]
    with zipfile.ZipFile(rates := io.BytesIO(), "w") as archive:
        archive.writestr("terms.txt", "Prices are in cents, and hold until March.\n")
        archive.writestr("europe/parcels.csv", "country,up to 2 kg,up to 5 kg\nAustria,690,990\nPortugal,1140,1570\n")
        archive.writestr("europe/letters.csv", "country,up to 50 g\nAustria,180\nPortugal,210\n")
    stage.git("bundle", "create", str(bundle := stage.repository.with_name("shop.bundle")), "HEAD", "main")
    return {
        "log": owner.file("database-monday.log", "\n".join(lines).encode()),
        "rates": owner.file("carrier-rates.zip", rates.getvalue()),
        "bundle": owner.file("shop.bundle", bundle.read_bytes()),
    }


def _tasks(stage):
    owner, _ = _cast()
    stage.ago(days=2)
    refs = {
        "carts": owner.task("Carts survive a restart", acceptance="A cart is still there after a deploy"),
        "elastic": owner.task("Move product search to Elasticsearch", status="backlog"),
        "timeouts": owner.task("Checkout no longer times out under load"),
        "discount": owner.task(
            "A 10% discount takes off a tenth",
            context="A tin at 500 cents with 10% off comes to 495.",
            acceptance=["500 cents less 10% is 450", "A test shows it"],
        ),
        "invoices": owner.task("Send invoices as PDF", acceptance=["The total shows the VAT"]),
        "vat": owner.task("Charge VAT on orders from abroad"),
        "reviews": owner.task("Customers can rate a tea"),
        "gifts": owner.task("Sell gift cards", context="People ask for them before every holiday."),
        "vouchers": owner.task("Offer gift vouchers"),
        "cookies": Player(OWNER, "FARM").task("Ask for consent before setting cookies"),
        "emails": owner.task(
            "Order emails arrive", acceptance=["Gmail accepts them", "They name each tea"], needs_review=True
        ),
        "refunds": owner.task("Refund a card payment from the order's page"),
        "wallets": owner.task("Accept payment by Apple Pay"),
        "keys": owner.task("Renew the carrier's API key", priority="low"),
        "photos": owner.task("Shrink the product photos"),
        "footer": owner.task("Show the opening hours in the footer"),
        "domain": owner.task("Find out when our domain expires"),
        "newsletter": owner.task("Send a monthly newsletter"),
        "banner": owner.task("Warn of the recalled batch on the front page", priority="high"),
    }
    for name, title in (("sitemap", "Publish a sitemap"), ("robots", "Keep crawlers out of the cart")):
        refs[name] = owner.task(title, assignee="codex")
    refs["labels"] = owner.task("Print shipping labels", priority="urgent", blocked_by=refs["keys"])
    return refs


def _from_elsewhere(stage):
    owner, _ = _cast()
    issues = {431: "The logo is blurred", 432: "The basket's icon shows a wrong count"}
    records = [{"id": f"tea/shop#{number}", "line": 1, "title": title} for number, title in issues.items()]
    owner("import_batch", project="SHOP", source="github", records=records)
    return {"issue": owner("get", refs="tea/shop#432").items[0].ref}


def _a_branch(stage):
    owner, codex = _cast()
    stage.ago(hours=30)
    task = owner.task("Show each tea's origin")
    stage.git("switch", "--create", "origins")
    codex("start_work", task=task)
    stage.commit("Show origins", {"origins.py": "ASSAM = 'India'\n"})
    codex("finish_work", task=task, outcome="completed", summary="Done.")
    stage.git("switch", "main")
    return {"origins": task}


def _the_night(stage):
    owner, codex = _cast()
    by_title = {one.title: one.ref for one in owner("list_items", project="SHOP").items}
    commits = {}
    stage.ago(hours=20)
    codex("start_work", task=(task := by_title["Charge VAT on orders from abroad"]))
    question = codex("log_work", task=task, kind="question", text="Do Swiss customers pay VAT with us?").ref
    codex("finish_work", task=task, outcome="blocked", summary="The EU is done.", next_action="Add Switzerland.")
    for hours, name, title in (
        (11, "photos", "Shrink the product photos"),
        (9, "footer", "Show the opening hours in the footer"),
        (8, "emails", "Order emails arrive"),
    ):
        stage.ago(hours=hours)
        codex("start_work", task=by_title[title])
        stage.commit(title, {f"{name}.py": ""})
        codex("finish_work", task=by_title[title], outcome="completed", summary="Done.")
        commits[f"{name}_commit"] = codex("history", limit=1).events[0].git.head[:7]
    stage.ago(hours=7)
    codex("start_work", task=(task := by_title["Carts survive a restart"]))
    state, next_action = "New carts go to the new table.", "Backfill the carts that are still in Redis."
    codex("log_work", task=task, kind="handover", text=state, next_action=next_action)
    stage.ago()
    owner("update_project", key="SHOP", verify="python3 -m unittest")
    return commits | {"swiss": question}
