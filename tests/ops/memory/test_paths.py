from datetime import timedelta

import pytest
from django.db.models import F

from afterchat.store.models import Placement
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, write


@pytest.fixture
def shop(owner, tmp_path):
    commit(folder := repository(tmp_path / "shop"), "src/cart/Řím.py")
    InCheckout(owner, folder).bind_project(key="SHOP")
    return folder


def test_a_note_is_flagged_wherever_it_shows_once_its_code_has_changed(codex, shop):
    here = InCheckout(codex, shop)
    write(shop, "src/cart/Řím.py", "edited, and not yet committed")
    ref = InCheckout(codex, shop / "src").note("Carts", paths=["./cart", "*.md"], tier="pinned")
    assert here.read(ref).code.paths[0] == "src/cart"
    commit(shop, "src/other.py")
    git(shop, "clone", shop, shop.with_name("clone"))
    assert here.read(ref).code.changed == InCheckout(codex, shop.with_name("clone")).read(ref).code.changed == []

    write(shop, "src/cart/new.py")
    task = here.task(link=ref)
    for operation, arguments in [
        ("briefing", {}),
        ("get", {"refs": ref}),
        ("search", {"query": "carts"}),
        ("get_runbook", {"task": task}),
    ]:
        assert "code changed" in here.text(operation, **arguments).lower()
    assert codex.read(ref).code.changed is None
    (shop / "src/cart/new.py").unlink()
    assert here.read(ref).code.changed == []
    (shop / "src/cart/Řím.py").unlink()
    assert here.read(ref).code.changed == ["src/cart"]


def test_correcting_or_confirming_it_clears_the_flag_and_appending_does_not(codex, shop):
    here = InCheckout(codex, shop)
    ref = here.note(body="One", paths="src/**/*.py")
    for n, (change, is_flagged) in enumerate(
        [({"append": "Two"}, True), ({"old_text": "One", "new_text": "1"}, False), ({"paths": "src"}, False)]
    ):
        commit(shop, "src/cart/Řím.py", str(n))
        here.update_note(ref=ref, **change)
        assert bool(here.read(ref).code.changed) == is_flagged
    assert "No file that git knows is at scr" in here.text("update_note", ref=ref, paths="scr")
    assert "not a path inside" in here.refused("update_note", ref=ref, paths="../x")
    assert here.update_note(ref=ref, clear="paths").code is None


def test_one_from_a_hosted_chat_goes_by_the_clock(codex, shop):
    here, ref = InCheckout(codex, shop), codex.note(paths=["src", "docs"])
    assert here.read(ref).code.changed == []
    Placement.objects.update(written_at=F("written_at") - timedelta(seconds=5))
    write(shop, "docs/a.md")
    assert here.read(ref).code.changed == ["docs"]
    Placement.objects.update(written_at="2025-06-01T00:00Z")
    assert here.read(ref).code.changed == ["src", "docs"]


def test_the_answer_to_a_write_names_the_paths(codex, shop):
    assert "when these files change: src" in InCheckout(codex, shop).text("create_note", title="Carts", paths="src")
