import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.db.models import F

from afterchat.domain import limits
from afterchat.local import checkouts, commit_log, commit_sync
from afterchat.local.git import NoAnswer
from afterchat.ops import gateway
from afterchat.store import engine
from afterchat.store.index import words, writer
from afterchat.store.index.commits import graph, rows
from afterchat.store.models import Clone, Commit, CommitIndex
from tests.support.cast import Actor
from tests.support.commits import START, cloned, committed, many, stored, titles
from tests.support.processes import git
from tests.support.work import InCheckout, write


def steps(count):
    return [f"Step {number}" for number in range(count)]


def test_a_commit_is_found_by_the_next_search(here, shop):
    assert titles(here, "reader") == []
    committed(shop, "Add the reader")
    assert titles(here, "reader") == ["Add the reader"]


def test_indexing_writes_no_event_and_no_chunk(here, shop):
    committed(shop, "Add the reader")
    before = here.kinds()
    here.search(query="reader")
    assert here.kinds() == before
    assert words.state().chunks == 0


def test_a_detached_worktree_and_the_main_one_keep_each_others_commits(owner, here, shop, tmp_path):
    git(shop, "worktree", "add", "--detach", tmp_path / "side")
    committed(tmp_path / "side", "Try a side road")
    committed(shop, "Pave the main road")
    for actor in (here, InCheckout(owner, tmp_path / "side"), here):
        assert len(titles(actor, "road")) == 2


def test_an_amended_commit_is_replaced(here, shop):
    committed(shop, "Add the raeder")
    here.search(query="x")
    git(shop, "commit", "--amend", "--allow-empty", "-m", "Add the reader")
    assert titles(here, "raeder") == []
    assert stored() == {"Start", "Add the reader"}


def test_a_deleted_branch_takes_only_its_own_commits(here, shop):
    git(shop, "switch", "-c", "spike")
    committed(shop, "Spike one"), committed(shop, "Spike two")
    here.search(query="x")
    git(shop, "switch", "main")
    git(shop, "branch", "-D", "spike")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "prune")
    here.search(query="x")
    assert stored() == {"Start"}
    assert CommitIndex.objects.get().commits == 1


def test_a_rebase_leaves_one_copy(here, shop):
    git(shop, "switch", "-c", "topic")
    committed(shop, "Add the reader", "a")
    git(shop, "switch", "main")
    committed(shop, "Add the writer", "b")
    here.search(query="x")
    git(shop, "rebase", "main", "topic")
    assert [one.hash for one in here.search(query="reader").commits] == [git(shop, "rev-parse", "HEAD")]
    assert Commit.objects.count() == 3


def test_a_clone_that_is_behind_erases_nothing(owner, here, shop, tmp_path):
    behind = InCheckout(owner, cloned(shop, tmp_path / "behind"))
    committed(shop, "Add the reader")
    committed(behind.folder, "Add the writer")
    here.search(query="x")
    assert len(titles(behind, "add")) == 2
    ids = set(Commit.objects.values_list("pk"))
    here.search(query="x"), behind.search(query="x")
    assert set(Commit.objects.values_list("pk")) == ids


def test_a_force_pushed_commit_goes_with_the_last_clone_that_has_it(owner, here, shop, tmp_path):
    committed(shop, "Add the raeder")
    other = InCheckout(owner, cloned(shop, tmp_path / "other"))
    other.search(query="x")
    git(shop, "commit", "--amend", "--allow-empty", "-m", "Add the reader")
    assert titles(here, "raeder")
    git(other.folder, "fetch")
    git(other.folder, "reset", "--hard", "origin/main")
    assert not titles(other, "raeder")


@pytest.mark.parametrize("how", ["deleted", "unused"])
def test_a_clone_that_is_gone_keeps_nothing(owner, here, shop, tmp_path, how):
    other = InCheckout(owner, cloned(shop, tmp_path / "other"))
    committed(other.folder, "Never pushed")
    other.search(query="x")
    if how == "deleted":
        shutil.rmtree(other.folder)
    else:
        Clone.objects.update(seen_at=F("seen_at") - timedelta(days=limits.CLONE_DAYS + 1))
    here.search(query="x")
    assert stored() == {"Start"}


def test_a_long_history_is_read_newest_first_and_says_so(owner, here, shop, five_at_a_time):
    many(shop, steps(12))
    assert "Only 5 of SHOP's commits are indexed" in here.text("search", query="step")
    assert stored() == set(steps(12)[-5:])
    assert "Only 5 of SHOP's commits" in owner.text("search", query="step")
    here.search(query="x")
    assert "indexed" not in here.text("search", query="step")
    assert len(stored()) == 13


def test_a_new_commit_does_not_wait_for_a_long_history(here, shop, five_at_a_time):
    many(shop, steps(30))
    here.search(query="x")
    committed(shop, "Add the raeder")
    assert titles(here, "raeder")
    git(shop, "commit", "--amend", "--allow-empty", "-m", "Add the reader")
    assert not titles(here, "raeder")


def test_a_long_pull_keeps_what_was_indexed(here, shop, five_at_a_time):
    git(shop, "switch", "--orphan", "old")
    git(shop, "branch", "-D", "main")
    many(shop, ["Early one", "Early two"], "old")
    here.search(query="x")
    ids = set(Commit.objects.values_list("pk"))
    many(shop, steps(12), "old", START + 1000)
    for _ in range(3):
        here.search(query="x")
        assert ids <= set(Commit.objects.values_list("pk"))
    assert len(stored()) == 14


def test_a_large_rewrite_is_removed_in_turns(here, shop, monkeypatch):
    monkeypatch.setattr(graph, "_REMOVED_AT_ONCE", 3)
    many(shop, steps(10), "spike")
    here.search(query="x")
    git(shop, "branch", "-D", "spike")
    here.search(query="x")
    assert stored() == {"Start"}


def test_a_report_that_is_cut_short_is_made_up_for(here, shop, five_at_a_time, monkeypatch):
    many(shop, steps(12))
    here.search(query="x")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(graph, "settle", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        here.search(query="x")
    assert Commit.objects.count() == 5
    assert here.reindex().commits == 13


def test_several_at_once_store_each_commit_once(owner, shop, five_at_a_time):
    many(shop, steps(20))
    caller = Actor("owner", checkout=checkouts.of(shop, with_facts=False)).caller

    def complete(_):
        commit_sync.complete(gateway, caller, shop, lambda *_: None, afresh=False)
        connections.close_all()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(complete, range(3)))
    index = CommitIndex.objects.get()
    assert (Commit.objects.count(), index.commits, index.gaps) == (21, 21, {})


def test_reindex_completes_known_clones_from_any_folder(owner, here, shop, five_at_a_time, tmp_path):
    here.search(query="x")
    many(shop, steps(12))
    assert "13 commits" in InCheckout(owner, tmp_path).text("reindex")


def test_reindex_afresh_reads_all_again(here, shop):
    here.search(query="x")
    index, commit = CommitIndex.objects.get(), Commit.objects.get()
    commit.subject = "Forged"
    rows.rewrite(index, commit, [])
    here.reindex(afresh=True)
    assert stored() == {"Start"}


def test_a_shallow_clone_blames_no_file_on_its_first_commit(owner, here, shop, tmp_path):
    committed(shop, "Add the reader", "reader.py")
    last = committed(shop, "Add the writer", "writer.py")
    shallow = InCheckout(owner, cloned(shop, tmp_path / "shallow", "--no-local", "--depth=1"))
    assert shallow.read(last).paths == []
    assert shallow.search(query="x").notices == ["Keyword search only: semantic search is off."]
    assert here.read(last).paths == ["writer.py"]
    assert len(stored()) == 3


@pytest.mark.parametrize(("kept_out", "paths"), [("blob:none", ["b.py", "a.py"]), ("tree:0", [])])
def test_a_partial_clone_fetches_nothing(owner, shop, tmp_path, kept_out, paths):
    committed(shop, "Add it", "a.py", "line\n" * 50)
    (shop / "a.py").unlink()
    moved = committed(shop, "Move it", "b.py", "line\n" * 51)
    git(shop, "config", "uploadpack.allowFilter", "true")
    partial = cloned(shop, tmp_path / "partial", "--no-local", "--no-checkout", f"--filter={kept_out}")
    before = git(partial, "count-objects", "-v")
    caller = Actor("owner", checkout=checkouts.of(partial, with_facts=False)).caller
    assert commit_sync.keep_up(gateway, caller, partial, 60) == ""
    assert sorted(owner.read(moved).paths) == sorted(paths)
    assert git(partial, "count-objects", "-v") == before


def test_odd_messages_and_paths_are_stored(here, shop):
    write(shop, "caf\udce9 \n.txt"), write(shop, "Ёж/🙂.py")
    git(shop, "add", "--all")
    git(shop, "commit", "--allow-empty-message", "-m", "")
    empty = git(shop, "rev-parse", "HEAD")
    message = b"Caf\xe9 \x1b[31m'\"\\\n\n" + b"long " * 9000
    arguments = ["git", "-C", shop, "-c", "user.name=T", "-c", "user.email=t@e", "commit", "--allow-empty", "-qF-"]
    subprocess.run(arguments, input=message, check=True, capture_output=True)
    assert set(here.read(empty).paths) == {"caf\\xe9 \n.txt", "Ёж/🙂.py"}
    assert here.read(git(shop, "rev-parse", "HEAD")).body.endswith("only in git.]")


def test_a_rebound_repository_leaves_its_old_project(here, shop):
    here.search(query="x")
    with checkouts.identified(shop, afresh=True) as checkout:
        Actor("owner", checkout=checkout, consent="terminal").bind_project(key="FARM", rebind=True)
    here.search(query="x")
    assert list(Commit.objects.values_list("project", flat=True)) == ["FARM"]


def test_a_lost_index_of_words_is_made_again(owner, here, shop):
    committed(shop, "Add the reader")
    here.search(query="x")
    engine.sql(f"DROP {'TABLE' if engine.is_sqlite() else 'INDEX'} store_commit_words")
    assert titles(owner, "reader") == ["Add the reader"]


def test_terms_of_an_older_format_are_made_again(owner, here, shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer, "VERSION", 1)
        patch.setattr("afterchat.search.analysis.words", lambda text: ["other"])
        here.briefing()
    assert not titles(owner, "start")
    owner.reindex()
    assert titles(owner, "start") == ["Start"]
    assert CommitIndex.objects.get().version == writer.VERSION


@pytest.mark.sqlite
def test_a_long_history_keeps_its_first_commit_as_it_grows(shop):
    root = f"root:{git(shop, 'rev-parse', 'HEAD')}"
    for count in (250, 1, 250):
        many(shop, steps(count))
        assert root in checkouts.of(shop, with_facts=False).own_marks
    git(shop, "switch", "--orphan", "other")
    many(shop, steps(250), "other")
    assert root not in checkouts.of(shop, with_facts=False).own_marks


def test_a_commit_that_is_slow_to_compare_holds_up_no_other(here, shop, monkeypatch):
    ask = commit_log.ask

    def slow_to_compare(folder, *arguments, **how):
        if "-M" in arguments:
            raise NoAnswer
        return ask(folder, *arguments, **how)

    monkeypatch.setattr(commit_log, "ask", slow_to_compare)
    commit = committed(shop, "Add the reader", "reader.py")
    assert here.read(commit).paths == ["reader.py"]


def test_a_damaged_repository_stops_neither_a_search_nor_the_rest_of_reindex(here, shop):
    lost = committed(shop, "Lost")
    committed(shop, "Kept")
    (shop / ".git/objects" / lost[:2] / lost[2:]).unlink()
    note = here.note("Lost and found")
    assert here.found("lost") == [note]
    assert "may not be indexed" in here.text("search", query="lost")
    assert "complete, except for some commits" in here.refused("reindex")
