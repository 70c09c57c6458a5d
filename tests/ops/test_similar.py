from concurrent.futures import ThreadPoolExecutor

from afterchat import config
from afterchat.ops import gateway
from afterchat.ops.records import similar
from afterchat.search.meaning import model
from tests.support.embeddings import real_model


def like(actor, title, operation="create_task", **arguments):
    return [other.ref for other in getattr(actor, operation)(project=actor.home, title=title, **arguments).similar]


def test_a_dropped_task_is_named_with_the_reason(codex):
    tried = codex.task("Cache the product pages in Redis", context="They are slow to render. " * 20)
    codex.update_task(ref=tried, status="dropped", reason="Prices went stale.")
    reply = codex.text("create_task", project="SHOP", title="Cache product pages with Redis").splitlines()
    assert reply[0].startswith("SHOP-2 created")
    assert reply[1:] == [
        "Similar: SHOP-1 [dropped] Cache the product pages in Redis (just now) Why dropped: Prices went stale."
    ]


def test_a_superseded_note_is_named_with_its_replacement(codex):
    old = codex.note("Serve the shop on port 8000")
    assert like(codex, "Serve the shop on port 9000", "create_note", supersedes=old) == []
    reply = codex.text("create_task", project="SHOP", title="Serve the shop on port 8000")
    assert f"Similar: {old} [note, replaced by SHOP-N2]" in reply


def test_it_is_silent_when_nothing_says_the_same(codex):
    codex.note(
        "Handbook", body="How to fix the login page, add a logout button, and much else. " + "More topics. " * 50
    )
    for title in ("Fix the login bug", "Fix the logout bug", "Add a button", "Write the docs", "Task 1", "Task 2"):
        assert like(codex, title) == []


def test_it_names_at_most_three_and_nothing_deleted_or_of_another_project(owner, outsider):
    for number in range(5):
        owner.task("Repaint the barn", context=f"Attempt {number}")
    owner.update_task(ref=outsider.task("Repaint the barn"), deleted=True)
    assert like(outsider, "Repaint the barn") == []
    assert len(like(owner, "Repaint the barn")) == 3


def test_it_goes_by_meaning_only_once_the_model_is_loaded(codex, endpoint):
    first = codex.task("Buy car")
    assert (like(codex, "Купить машина"), endpoint.requests) == ([], [])
    codex.search(query="anything")
    assert first in like(codex, "Purchase automobile")


def test_no_failure_of_it_reaches_the_write(codex, endpoint, monkeypatch):
    first = codex.task("Buy the car")
    codex.search(query="anything")
    endpoint.behave = lambda texts: (500, "")
    assert like(codex, "Buy a car") == [first]
    monkeypatch.setattr(similar.words, "frequencies", lambda *_: similar.connection.cursor().execute("nonsense"))
    saved = gateway.call(codex.caller, "create_task", {"project": "SHOP", "title": "Kept"}, idempotency_key="key")
    assert codex.read(saved.ref).title == "Kept"


def test_the_real_model_knows_a_paraphrase_and_a_translation(codex, use_model):
    use_model(real_model(config.DEFAULT_MODEL))
    tried = codex.task("Store shopping carts in Redis instead of the database")
    codex.task("Send a confirmation email after each order")
    codex.search(query="anything")
    assert like(codex, "Show delivery prices on the product page") == []
    assert like(codex, "Move the shopping baskets from the DB to Redis") == [tried]
    assert tried in like(codex, "Хранить корзины покупок в Redis вместо базы данных")


def test_a_create_does_not_wait_long_for_an_endpoint_that_hangs(codex, endpoint):
    first = codex.task("Buy the car")
    codex.search(query="anything")
    endpoint.behave = lambda texts: endpoint.released.wait() and None
    assert like(codex, "Buy a car") == [first]


def test_a_create_does_not_wait_behind_the_texts_of_others(codex, endpoint, monkeypatch):
    first = codex.task("Buy car")
    codex.search(query="anything")
    with ThreadPoolExecutor(1) as busy:
        monkeypatch.setattr(model, "_ahead", busy)
        others = busy.submit(endpoint.released.wait, 10)
        assert first in like(codex, "Purchase automobile")
        assert not others.done()
        endpoint.released.set()


def test_a_create_succeeds_when_no_thread_can_be_started(codex, endpoint, monkeypatch):
    first = codex.task("Buy car")
    codex.search(query="anything")
    with ThreadPoolExecutor(1) as ended:
        monkeypatch.setattr(model, "_ahead", ended)
    assert first in like(codex, "Purchase automobile")
