import pytest

from afterchat.ops.indexing import repair
from afterchat.store.models import Chunk, Record, Vector
from tests.support.databases import sql
from tests.support.processes import afterchat, afterchat_json


def test_a_record_in_an_old_index_format_is_indexed_again_and_keeps_its_vector(owner, endpoint):
    ref = owner.note("Migrations postponed")
    owner.reindex()
    vector = Vector.objects.get().pk
    Chunk.objects.update(terms="older#format")
    Record.objects.update(index_version=0)
    repair.rebuild_words()
    assert owner.found('"migrations postponed"') == [ref]
    assert (Vector.objects.get().pk, Record.objects.get().index_version > 0) == (vector, True)


def test_many_old_records_are_renewed_a_few_at_a_time_and_search_says_so(owner):
    owner.import_batch(project="SHOP", source="x", records=[{"id": n, "line": n, "title": "Kiwi"} for n in range(40)])
    Record.objects.update(index_version=0)
    first = owner.search(query="kiwi")
    assert (len(first.hits), "older index" in first.notices[0]) == (10, True)
    # How many a search renews depends on the machine's speed.
    assert any("older index" not in owner.search(query="kiwi").notices[0] for _ in range(40))


DAMAGE = [
    *(
        pytest.param(statement, marks=pytest.mark.sqlite)
        for statement in (
            "DROP TABLE store_words",
            "DROP TABLE store_words_config",
            "DROP TABLE store_vocabulary",
            "DELETE FROM store_words_data",
            "UPDATE store_words_data SET block = x'ffffffffffffffffffff'",
            "INSERT INTO store_words(store_words) VALUES ('delete-all')",
        )
    ),
    pytest.param("DROP INDEX IF EXISTS store_chunk_words", marks=pytest.mark.postgres),
    "DELETE FROM store_chunk",
    "DELETE FROM store_indexstate",
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_stops_neither_a_search_nor_a_write(owner, damage):
    ref = owner.note("Walrus")
    sql(damage)
    assert ref in afterchat("search", "walrus").stdout
    sql(damage)
    assert afterchat("note", "append", ref, "Otter").stdout.startswith(f"{ref} updated")
    assert owner.found("otter") == owner.found("walrus") == [ref]


def test_one_lost_passage_is_noticed_though_other_records_match(owner):
    ref, other = owner.task(), owner.note("Otter")
    owner.update_task(ref=ref, comment="Otter")
    Chunk.objects.filter(entry=1).delete()
    # On a busy machine, a search renews only one record.
    searches = (afterchat_json("search", "otter") for _ in range(3))
    whole = next(one for one in searches if "older index" not in str(one.get("notices")))
    assert {hit["ref"] for hit in whole["hits"]} == {ref, other}
