import pytest

from afterchat.local import checkouts
from afterchat.store import engine
from afterchat.store.models import Clone, Commit, CommitVector
from tests.support import tokens
from tests.support.cast import Actor
from tests.support.commits import committed, stored, titles
from tests.support.processes import afterchat, git
from tests.support.work import InCheckout

FORGED = {
    "digest": "a",
    "tips": {"a" * 40: 1},
    "commits": [{"hash": "a" * 40, "time": 1, "committed_at": 1, "message": "Forged"}],
}


def claiming(agent, folder, **caller):
    """The agent, saying that it is in this checkout."""
    return Actor(agent.caller.actor, is_agent=True, checkout=checkouts.of(folder, with_facts=False), **caller)


def test_a_reader_finds_commits_and_adds_none(owner, here, shop):
    reader = owner.new_agent("reader")
    here.search(query="x")
    committed(shop, "Start again")
    assert titles(reader, "start") == ["Start"]
    assert "you may only read" in InCheckout(reader, shop).text("search", query="start")
    assert "may not write" in claiming(reader, shop).refused("index_commits", **FORGED)
    assert stored() == {"Start"}


def test_an_outsider_learns_and_plants_nothing(here, shop, outsider):
    commit = committed(shop, "Add the reader", "src/reader.py")
    here.search(query="x")
    hostile = claiming(outsider, shop)
    assert hostile.index_commits(**FORGED).project is None
    assert hostile.get_commit_index(among=[commit], folders=True) == outsider.get_commit_index()
    for query in ("reader", commit, "src/reader.py", '"the reader"'):
        assert not titles(hostile, query) + titles(hostile, query, exact=True)
    assert hostile.why(path="reader.py").commits == []
    assert "No commit" in hostile.refused("get", refs=commit)
    assert stored() == {"Start", "Add the reader"}


def test_a_task_that_may_not_be_read_is_not_linked(owner, here, shop):
    task = owner.task("Secret plan", project="FARM")
    commit = committed(shop, f"Prepare {task}")
    assert here.read(commit).tasks
    assert owner.new_agent("narrow", read="SHOP").read(commit).tasks == []


def test_a_remote_client_neither_names_nor_learns_a_folder(here, shop, codex):
    here.search(query="x")
    remote = claiming(codex, shop, server="https://example.com")
    remote.index_commits(clone="b", folder="/etc", **FORGED)
    assert Clone.objects.get(key="b").folder == ""
    assert remote.get_commit_index(folders=True).clones == []
    assert "Only a person" in remote.refused("index_commits", afresh=True)


def test_a_commit_that_no_tip_reaches_is_not_kept(shop, codex):
    claiming(codex, shop).index_commits(commits=FORGED["commits"])
    assert not stored()


@pytest.mark.parametrize("wrong", [{"hash": "--all"}, {"message": "a\0"}, {"time": 10**18}, {"paths": {"\ud800": ""}}])
def test_a_malformed_report_is_refused(shop, codex, wrong):
    assert "commits" in claiming(codex, shop).refused("index_commits", commits=[FORGED["commits"][0] | wrong])


def test_secrets_are_masked_before_they_are_stored(here, shop):
    commit = committed(shop, f"Use {tokens.GITHUB}\n\n{tokens.PRIVATE_KEY}\npostgres://app:{tokens.made_up(20)}@db/x")
    assert here.read(commit).title == "Use ***"
    row = str(Commit.objects.values().get(hash=commit)).lower()
    for secret in (tokens.GITHUB, tokens.KEY_LINES[1], tokens.made_up(20)):
        assert secret[-12:].lower() not in row


def test_purging_secrets_reaches_commits(here, shop, store):
    commit = committed(shop, f"Use {tokens.GITHUB}")
    with tokens.unscreened():
        here.search(query="x")
    assert here.purge(ref="SHOP", secrets=True).masked == [commit[:7]]
    assert here.read(commit).title == "Use ***"
    if engine.is_sqlite():
        on_disk = b"".join(file.read_bytes() for file in store.glob("*.db*"))
        assert tokens.GITHUB[-20:].lower().encode() not in on_disk.lower()
    with tokens.unscreened():
        here.reindex(afresh=True)
    assert here.read(commit).purged


@pytest.mark.parametrize("kind", ["backup", "export"])
def test_a_restore_does_not_bring_a_purged_message_back(here, shop, store, tmp_path, kind):
    commit = committed(shop, "The password is swordfish")
    committed(shop, "Add the reader")
    here.search(query="swordfish")
    afterchat(kind, tmp_path / "copy.zip")
    here.purge(ref=commit[:7])
    afterchat("restore", tmp_path / "copy.zip", "--as-owner")
    assert (titles(here, "swordfish"), titles(here, "reader")) == ([], ["Add the reader"])
    assert here.read(commit).purged
    if engine.is_sqlite():
        assert b"swordfish" not in b"".join(file.read_bytes() for file in store.glob("*.db*"))


def test_a_purged_message_never_comes_back(here, shop, codex, endpoint):
    commit = committed(shop, "The password is swordfish")
    here.search(query="swordfish")
    assert "Only a person" in codex.refused("purge", ref=commit)
    here.purge(ref=commit[:7])
    assert not CommitVector.objects.filter(commit__hash=commit).exists()
    here.reindex(afresh=True)
    assert here.read(commit).purged
    assert "swordfish" not in str(list(Commit.objects.values()))
    assert git(shop, "log", "-1", "--format=%s") == "The password is swordfish"


def test_a_purge_reaches_the_copies_that_a_search_hides(here, shop):
    git(shop, "switch", "-c", "side")
    commit = committed(shop, "The password is swordfish", "a.py")
    git(shop, "switch", "main")
    committed(shop, "Go on", "b.py")
    git(shop, "cherry-pick", "-x", commit)
    git(shop, "switch", "-c", "third", "main~1")
    git(shop, "cherry-pick", commit)
    here.search(query="swordfish")
    here.purge(ref=commit)
    assert stored() == {"Start", "Go on", ""}
