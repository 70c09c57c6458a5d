import pytest

from afterchat.domain import limits
from afterchat.errors import NotFound
from afterchat.ops.core.access import rights
from afterchat.ops.search import commits, meaning
from afterchat.search import query as queries
from afterchat.store.index.commits import words
from afterchat.store.models import CommitVector, IndexState, Record
from tests.support import tiny_modernbert
from tests.support.commits import committed, many, ranking, titles
from tests.support.embeddings import eventually
from tests.support.processes import git, serving

READER = "Add the jsonl reader\n\nExports of a gigabyte did not fit in memory. For SHOP-1.\n\nSigned-off-by: Zed <z@e>"


def test_a_hit_begins_with_its_short_hash_and_names_its_task(here, shop):
    here.task("Import large exports")
    commit = committed(shop, READER)
    lines = here.text("search", query="why was the jsonl reader added").splitlines()
    assert lines[0] == "1 found in SHOP:"
    assert lines[1].startswith(f"{commit[:7]} [commit] Add the jsonl reader (")
    assert lines[1].endswith("; for SHOP-1)")
    assert lines[2] == "  > Exports of a gigabyte did not fit in memory. For SHOP-1."


def test_a_link_to_a_commit_is_refused_with_what_to_do_instead(here, shop):
    task = here.task("Import large exports")
    commit = committed(shop, READER)
    with pytest.raises(NotFound, match=r"a commit's hash.*write its hash in the record's text"):
        here.update_task(ref=task, link=[commit[:7]], comment="Done there")
    assert here.read(task).entries == []
    assert "Add the jsonl reader" in here.text("get", refs=commit[:7])


def test_the_clearly_best_commit_goes_ahead_of_notes(here, shop):
    here.note("The reader of the manual is a beginner")
    committed(shop, READER)
    assert ranking(here, "why was the jsonl reader added")[0] == "Add the jsonl reader"


def test_many_alike_do_not_bury_a_note(here, shop):
    here.note("Prices", body="We keep no cache of prices, since they went stale.")
    for number in range(9):
        here.note(f"Cache {number}")
    many(shop, [f"Cache prices, part {number}" for number in range(30)])
    found = here.search(query="cache prices")
    assert found.in_order()[0].title == "Prices"
    assert len(found.commits) == 3
    assert len(found.in_order()) == 10
    assert "More commits match" in here.text("search", query="cache prices")


def test_a_weak_commit_takes_no_place_from_a_note(here, shop):
    notes = [here.note(f"Stale prices {number}") for number in range(3)]
    committed(shop, "Print prices")
    assert {one.ref for one in here.search(query="stale prices in the cache", limit=3).in_order()} == set(notes)


def test_hits_in_json_stay_records(here, shop):
    note = here.note("The reader of the manual is a beginner")
    committed(shop, READER)
    found = here.search(query="jsonl reader", limit=1).model_dump(mode="json")
    assert [hit["ref"] for hit in found["hits"]] == [note]
    assert [(one["type"], one["place"]) for one in found["commits"]] == [("commit", 0)]


def test_filters_choose_commits_or_leave_them_out(here, shop):
    here.note("Reader")
    many(shop, [f"Reader {number}" for number in range(12)])
    assert [one.type for one in here.search(query="reader", types="commits").in_order()] == ["commit"] * 10
    for filters in ({"types": "note"}, {"tags": "x"}, {"status": "open"}, {"since": "2026-06-01"}, {"project": "FARM"}):
        assert not titles(here, "reader", **filters)


def test_signatures_are_not_searched(here, shop):
    committed(shop, READER)
    assert not titles(here, "Zed")


def test_a_ref_finds_the_commits_that_name_it(here, shop):
    here.task("Import large exports")
    committed(shop, READER), committed(shop, "Open the shop 1 hour later")
    assert ranking(here, "SHOP-1") == ["Import large exports", "Add the jsonl reader"]


def test_a_hash_finds_its_commit(here, shop):
    commit = committed(shop, READER)
    here.note("The cause", body=f"See {commit[:8]}.")
    assert ranking(here, commit[:8]) == ["Add the jsonl reader", "The cause"]


def test_a_phrase_and_a_literal_text_are_found(here, shop):
    committed(shop, READER), committed(shop, "Memory did fit, not exports")
    assert titles(here, '"not fit in memory"') == ["Add the jsonl reader"]
    assert "exact phrase" not in here.text("search", query='"not fit in memory"')
    assert titles(here, "GABYTE DID", exact=True) == ["Add the jsonl reader"]


@pytest.mark.parametrize("query", ["can't", "C++", "a AND (", '"', "МИГРАЦИЯ", "迁移", "../x", "_", "x" * 600 + ".py"])
def test_no_query_is_an_error(here, shop, query):
    committed(shop, "Отложили миграцию, 明天迁移数据库, C++ can't")
    assert bool(titles(here, query)) == (query in ("can't", "C++", "МИГРАЦИЯ", "迁移"))


def test_common_words_still_find_the_commit_that_has_them_all(here, shop, monkeypatch):
    monkeypatch.setattr(words, "COMMON", 3)
    many(shop, ["Fix the cart", *(f"Fix {n}" for n in range(5)), *(f"Cart {n}" for n in range(5))])
    assert titles(here, "fix cart")[0] == "Fix the cart"


def test_get_opens_the_whole_message_and_its_paths(owner, here, shop):
    here.task("Import large exports")
    committed(shop, "Add it", "old.py")
    git(shop, "mv", "old.py", "new.py")
    commit = committed(shop, READER)
    text = here.text("get", refs=commit[:7].upper())
    for part in (commit, "Signed-off-by: Zed", "SHOP-1 [todo] Import large exports", "new.py (was old.py)"):
        assert part in text
    assert owner.read(commit).title == "Add the jsonl reader"
    assert "No commit 0000000" in owner.refused("get", refs="0000000")


def test_commits_are_found_by_meaning_in_a_project_with_no_records(here, shop, endpoint):
    committed(shop, "Buy a car"), committed(shop, "Call the doctor")
    found = here.search(query="purchase automobile")
    assert (found.in_order()[0].title, found.by_meaning, found.weak, found.notices) == ("Buy a car", True, False, [])
    assert endpoint.embedded.count("purchase automobile") == 1


def test_a_commit_that_means_it_goes_ahead_of_notes_that_do_not(here, shop, endpoint):
    here.note("Call the doctor")
    committed(shop, "Buy a car")
    assert ranking(here, "purchase automobile")[0] == "Buy a car"
    assert ranking(here, "physician")[0] == "Call the doctor"


def test_only_the_newest_get_vectors_and_reindex_makes_them(here, shop, endpoint, monkeypatch):
    monkeypatch.setattr(limits, "COMMITS_BY_MEANING", 12)
    many(shop, [f"Step {number}" for number in range(20)], start=2_000_000_000)
    assert "12 commits can only be found by keyword" in here.text("search", query="step")
    assert here.reindex().embedded == 12
    assert [text for text in endpoint.embedded if text.startswith("Step")] == [f"Step {n}" for n in range(19, 7, -1)]
    assert here.reindex().embedded == 0


@pytest.mark.sqlite
def test_the_background_embeds_records_and_then_commits(here, shop, endpoint):
    many(shop, [f"Step {number}" for number in range(40)])
    here.briefing()
    here.note("A note")
    with serving():
        eventually(lambda: CommitVector.objects.count() == 41)
    assert endpoint.embedded.index("A note") < endpoint.embedded.index("Step 39")


def test_candidates_come_with_their_fit_in_words_meaning_and_tokens(here, shop, use_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    use_model(tiny_modernbert.write(tmp_path / "model"))
    committed(shop, "red fox runs"), committed(shop, "green dog runs")
    here.reindex()
    query = queries.parse("red fox runs", [])
    by_meaning = meaning.begin(query, IndexState(), Record.objects.all(), []).result()
    (best, fit), (_, other) = commits.candidates(rights(here.caller), "SHOP", query, by_meaning, 2)
    assert best.subject == "red fox runs"
    assert all(ours > theirs for ours, theirs in zip(fit, other, strict=True))
