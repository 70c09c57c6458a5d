import random

import pytest

from afterchat.domain import limits
from afterchat.ops.indexing import files
from afterchat.ops.records import files as storing
from afterchat.store import engine
from afterchat.store.models import Block, Chunk, File, Record
from tests.support.databases import sql
from tests.support.files import image, log, sample, zipped


@pytest.fixture(params=["passages", "blocks"])
def either_index(request, monkeypatch):
    monkeypatch.setattr(storing, "_INDEXING_S", 30)
    if request.param == "blocks":
        monkeypatch.setattr(limits, "MEANING_BYTES", 0)


@pytest.fixture
def huge(owner, monkeypatch):
    """As far as the index can tell."""
    monkeypatch.setattr(limits, "MEANING_BYTES", 8000)
    monkeypatch.setattr(storing, "_INDEXING_S", 30)
    return owner.file(log(6000, L2="flamingo", L5000="pangolin"))


def at_hit(actor, query):
    return "\n".join(actor.lines(actor.search(query=query).hits[0].citation))


def test_a_hit_cites_its_page_or_its_lines(owner, either_index):
    pdf = owner.file(sample("report.pdf"), "report.pdf")
    assert owner.search(query="отложенная миграция").hits[0].citation.startswith(f"{pdf}#p")
    assert "Миграцию базы отложили" in at_hit(owner, "отложенная миграция")
    members = {
        "logs/my app.log": log(2000, L1500="\x1b[1;31mКассы\x1b[0m остановились 明天迁移数据库"),
        "b.png": image((1, 1)),
    }
    archive = owner.file(zipped(members), "logs.zip")
    for query in ("касса", "迁移", '"Кассы остановились"'):
        assert "Кассы остановились" in (words := at_hit(owner, query))
        assert len(words) <= 1000
    assert f" at {archive}:logs/my%20app.log#L14" in owner.text("search", query="касса")
    assert owner.search(query="b.png").hits[0].citation == f"{archive}:b.png"


def test_whatever_word_finds_a_passage_is_in_what_it_cites(owner, either_index):
    owner.file(sample("report.pdf"), "report.pdf")
    for word in ("память", "Сервер", "шлюза"):
        assert word in at_hit(owner, word)
    chance = random.Random(0)
    owner.file("".join(f"{'я ' * chance.choice([1, 9, 40, 9000])}word{n}x\n" for n in range(80)))
    for number in range(80):
        assert f"word{number}x" in at_hit(owner, f"word{number}x")


def test_a_sentence_of_common_words_is_found_by_their_order(owner, either_index):
    sentence = "a payment served after an order request"
    owner.file(log(500), "other.log")
    owner.file(log(3000, L2500=sentence, L1700="2026-03-04 INFO request 77 served 1200"))
    owner.note("Payment and order", body="A request is served after both")
    for query in (sentence, f'"{sentence}"', sentence.upper() + "."):
        assert sentence in at_hit(owner, query)
    assert "77 served 1200" in at_hit(owner, '"request 77 served 1200"')


def test_a_hit_in_a_very_long_line_cites_its_bytes(owner, either_index):
    owner.file("слово " * 20_000 + "flamingo " + "word " * 20_000)
    assert "flamingo" in (words := at_hit(owner, "flamingo"))
    assert len(words) <= 1000


def test_a_phrase_is_found_across_every_cut(owner, either_index):
    owner.file("".join(f"end{n} of line\n" + "filler " * 100 + f"start{n + 1}\n" for n in range(200)))
    for n in (*range(1, 25), *range(85, 95)):
        assert owner.search(query=f'"start{n} end{n}"').notices == []


def test_filters_and_rights_hold(owner, outsider, either_index):
    ref = owner.file("flamingo", tags="ci")
    note = owner.note("flamingo")
    assert (owner.found("flamingo", types="file"), owner.found("flamingo", types="note")) == ([ref], [note])
    assert (owner.found("flamingo", tags="ci"), owner.found("flamingo", project="FARM")) == ([ref], [])
    assert outsider.found("flamingo") == []
    assert owner.found(f"{ref}#L1") == [ref]


def test_a_file_is_no_hint_for_a_note(owner):
    owner.file("Move the carts out of Redis before the sale", "Move the carts out of Redis")
    assert owner.create_note(project="SHOP", title="Move the carts out of Redis").similar == []


def test_only_the_start_of_a_huge_file_is_embedded_and_it_says_so(owner, huge, endpoint):
    assert "Semantic search, if it is on, covers only its first 7.8 KB of 3" in owner.text("get", refs=huge)
    assert owner.reindex().embedded < 25
    assert "flamingo" in at_hit(owner, "flamingo")
    assert "pangolin" in at_hit(owner, "pangolin")


def test_an_archives_small_members_are_the_ones_searched_by_meaning(owner, monkeypatch):
    monkeypatch.setattr(limits, "MEANING_BYTES", 8000)
    owner.file(zipped({"huge.log": log(3000), "README": "flamingo"}), "a.zip")
    assert Chunk.objects.filter(place=":README#L1").exists()


def test_indexing_goes_on_from_wherever_it_stopped(owner, monkeypatch):
    monkeypatch.setattr(limits, "MEANING_BYTES", 30_000)
    monkeypatch.setattr(files, "_BATCH_CHARS", 1)
    monkeypatch.setattr(storing, "_INDEXING_S", -1)
    ref = owner.file(zipped({"a.log": log(100), "b.log": log(4000, L3999="pangolin"), "c": ""}), "a.zip")
    assert "Search covers 0% of it so far" in owner.text("get", refs=ref)
    assert f"only partly searched: {ref}" in owner.text("search", query="pangolin")
    calls = iter(range(10**6))

    def crash_now_and_then(_):
        if next(calls) % 2:
            raise KeyboardInterrupt

    while files.behind().exists():
        try:
            files.index(File.objects.get().pk, between=crash_now_and_then)
        except KeyboardInterrupt:
            continue
    spans = list(Block.objects.filter(part=1).order_by("start").values_list("start", "end"))
    assert [start for start, _ in spans[1:]] == [end for _, end in spans[:-1]]
    places = list(Chunk.objects.exclude(place=None).values_list("place", flat=True))
    assert len(places) == len(set(places))
    assert "pangolin" in at_hit(owner, "pangolin")


def test_a_damaged_or_outdated_index_of_a_file_is_made_again(owner, huge):
    blocks = Block.objects.count()
    sql("DROP TABLE store_block_words_data" if engine.is_sqlite() else "DROP INDEX store_block_words")
    assert "pangolin" in at_hit(owner, "pangolin")
    for damage in (Block.objects.filter(start__gt=200_000).delete, lambda: Record.objects.update(index_version=0)):
        damage()
        owner.reindex()
        assert "pangolin" in at_hit(owner, "pangolin")
        assert "flamingo" in at_hit(owner, "flamingo")
        assert Block.objects.count() == blocks


def test_reindex_leaves_a_sound_file_alone(owner, huge):
    before = set(Block.objects.values_list("pk")), set(Chunk.objects.values_list("pk"))
    owner.reindex()
    assert (set(Block.objects.values_list("pk")), set(Chunk.objects.values_list("pk"))) == before


def test_a_file_that_is_found_by_its_name_shows_the_lines_with_the_querys_other_word(owner):
    owner.file(log(3000, L1741="ERROR deadlock detected"), "database-monday.log")
    assert "ERROR deadlock" in owner.search(query="Monday database log error").hits[0].snippet
    assert owner.search(query="Monday database").hits[0].citation is None
