import pytest

from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, write


@pytest.fixture
def shop(owner, tmp_path):
    folder = repository(tmp_path / "shop")
    commit(folder, "src/cart/Řím.py", "The cart\n" * 20)
    commit(folder, "src/tax.py", "The tax\n" * 20)
    InCheckout(owner, folder).bind_project(key="SHOP")
    return folder


@pytest.fixture
def here(codex, shop):
    return InCheckout(codex, shop)


def gone(actor):
    return {one.notes[0].ref: [path.path for path in one.gone] for one in actor.tidy().findings}


def remove(folder, path):
    git(folder, "rm", "-r", path)
    git(folder, "commit", "-m", "Remove")


def test_a_note_is_listed_once_its_files_are_deleted(codex, shop, here):
    ref = here.note("Carts", paths=["src/cart/*.py", "src/tax.py"])
    here.note("Plans", paths="src/planned.py")
    assert gone(here) == {}
    (shop / "src/cart/Řím.py").unlink()
    assert "deleted, not committed" in here.text("list_items", type="tidy")
    remove(shop, "src/cart")
    assert gone(InCheckout(codex, shop / "src")) == {ref: ["src/cart/*.py"]}
    assert f"Files gone: {ref}" in here.text("audit")
    assert "run `afterchat tidy` in a checkout of SHOP" in codex.text("tidy")


def test_a_move_offers_the_new_paths(shop, here):
    ref = here.note("Carts", paths=["src/cart", "src/tax.py"])
    git(shop, "mv", "src", "lib")
    git(shop, "commit", "-m", "Move")
    [finding] = here.tidy().findings
    assert finding.paths_now == ["lib/cart", "lib/tax.py"]
    here.update_note(ref=ref, paths=finding.paths_now)
    assert gone(here) == {}


def test_a_branch_or_worktree_that_lacks_the_files_shows_nothing(codex, shop, here):
    git(shop, "worktree", "add", "-b", "feature", other := shop.with_name("feature"))
    there = InCheckout(codex, other)
    commit(other, "src/new.py")
    write(other, "src/uncommitted.py")
    there.note("New", paths=["src/new.py", "src/uncommitted.py"])
    commit(shop, "src/later.py")
    here.note("Later", paths="src/later.py")
    tax = here.note("Tax", paths="src/tax.py")
    remove(other, "src/tax.py")
    assert gone(here) == gone(there) == {}
    git(shop, "merge", "--no-edit", "feature")
    assert gone(here) == gone(there) == {tax: ["src/tax.py"]}


def test_one_that_is_kept_or_archived_is_not_raised_again(shop, here):
    kept, archived = (here.note(title, paths="src/tax.py") for title in ("Rates", "Rounding"))
    remove(shop, "src/tax.py")
    here.settle(how="keep", notes=kept)
    here.update_note(ref=archived, tier="archive")
    assert gone(here) == {}
    here.update_note(ref=kept, title="Other rates")
    assert gone(here) == {kept: ["src/tax.py"]}


@pytest.mark.parametrize("kind", ["rule", "constraint"])
def test_a_rule_is_flagged_only_when_its_files_are_gone(shop, here, kind):
    ref, task = here.note("Carts hold no floats", paths="src/cart", kind=kind), here.task()
    views = {"briefing": {}, "get": {"refs": ref}, "search": {"query": "carts"}, "get_runbook": {"task": task}}

    def flags():
        return {"code changed" in here.text(name, **arguments).lower() for name, arguments in views.items()}

    commit(shop, "src/cart/more.py")
    assert flags() == {False}
    assert here.read(ref).code.changed == ["src/cart"]
    remove(shop, "src/cart")
    assert flags() == {True}
