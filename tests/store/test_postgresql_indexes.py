import pytest
from django.db import transaction

from afterchat.ops.indexing import embedding
from afterchat.search.meaning import provider
from afterchat.store.index import nearest, pgvector, postgresql
from tests.support.databases import needs_pgvector, sql

pytestmark = pytest.mark.postgres


def test_the_index_finds_what_a_scan_finds_under_filters_and_before_it_has_the_newest(owner, endpoint, monkeypatch):
    needs_pgvector()
    notes = [{"id": str(n), "line": n, "type": "note", "title": f"automobile word{n}"} for n in range(150)]
    owner.import_batch(project="SHOP", source="test", records=notes)
    owner.note("A physician and an automobile", project="FARM"), owner.note("The physician", tags="rare")
    searches = [{"query": "doctor"}, {"query": "машина", "project": "FARM"}, {"query": "doctor", "tags": "rare"}]
    with monkeypatch.context() as without:
        without.setattr(pgvector, "is_there", lambda: False)
        owner.reindex()
        scanned = [owner.found(**one)[:2] for one in searches]
    owner.reindex()
    space = embedding.stored_space(provider.current().key())
    assert pgvector.copied_to(space) and scanned == [["SHOP-N151", "FARM-N1"], ["FARM-N1"], ["SHOP-N151"]]
    for few in (nearest._FEW_RECORDS, 0):
        monkeypatch.setattr(nearest, "_FEW_RECORDS", few)
        assert [owner.found(**one)[:2] for one in searches] == scanned

    newest = owner.note("Purchase")
    assert owner.found("купить")[0] == newest and pgvector.is_behind(space)
    assert pgvector.catch_up(space) and not pgvector.is_behind(space)
    owner.purge(ref=newest)
    assert sql(f"SELECT count(*) FROM store_nearest_{space.pk}") == [(152,)]
    owner.reindex(afresh=True)
    assert sql("SELECT to_regclass(%s)", f"store_nearest_{space.pk}") == [(None,)]


def test_the_index_counts_a_words_chunks_and_changes_no_setting(owner):
    notes = [{"id": str(n), "line": n, "type": "note", "title": "Cart" if n else "Tax"} for n in range(4)]
    owner.import_batch(project="SHOP", source="test", records=notes)
    with transaction.atomic():
        assert postgresql._listed(["cart", "it's", "tax"]) == {"cart": 3, "it's": 0, "tax": 1}
        assert sql("SHOW enable_seqscan") == [("on",)]


def test_words_are_counted_right_after_an_edit_and_without_the_index(owner, monkeypatch):
    monkeypatch.setattr(postgresql, "_ESTIMATED_FROM", 1)
    owner.update_note(ref=owner.note("Cart tax"), title="Cart")
    assert postgresql.frequencies(["cart", "tax"]) == {"cart": 1, "tax": 0}
    with transaction.atomic():
        sql("DROP INDEX store_chunk_words")
        assert postgresql.frequencies(["cart", "tax"]) == {"cart": 1, "tax": 0}
        transaction.set_rollback(True)


def test_the_earlier_texts_of_a_note_do_not_count_in_a_small_store(owner):
    ref = owner.note("Cart")
    # Inside a transaction, no vacuum can remove the old rows.
    with transaction.atomic():
        for number in range(25):
            owner.update_note(ref=ref, title=f"Cart {number}")
        assert postgresql.frequencies(["cart"]) == {"cart": 1}


def test_only_common_words_are_counted_by_the_planners_sample(owner, monkeypatch):
    monkeypatch.setattr(postgresql, "_ESTIMATED_FROM", 15)
    for key, title in (("SHOP", "Cart tax"), ("FARM", "Cart")):
        notes = [{"id": str(n), "line": n, "type": "note", "title": title} for n in range(10)]
        owner.import_batch(project=key, source="test", records=notes)
    sql("ANALYZE store_chunk"), owner.note("Tax")
    assert postgresql.frequencies(["cart", "tax", "none"]) == {"cart": 21, "tax": 11, "none": 0}
