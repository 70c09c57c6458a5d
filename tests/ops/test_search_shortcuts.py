"""A large store is searched in other ways than a small one. Here their bounds are lowered, and the answers compared."""

import random

import pytest

from afterchat.ops.core import filters
from afterchat.ops.core.access import rights
from afterchat.search import bm25
from afterchat.search import query as queries
from afterchat.store import engine
from afterchat.store.index import candidates, postgresql, words
from afterchat.store.models import Chunk
from bench.words import words as prose
from tests.test_growth import instructions

FILTERS = (
    {},
    {"project": "SHOP"},
    {"project": "FARM"},
    {"tags": ["rare"]},
    {"types": ["task"], "statuses": ["open"]},
    {"types": ["decision"]},
    {"types": ["file"]},
)


@pytest.fixture
def filled(owner):
    chance = random.Random(0)
    for project, count in (("SHOP", 180), ("FARM", 12)):
        records = [
            {"id": n, "line": n, "title": "x", "text": prose(chance, 30), "status": "done"} for n in range(count)
        ]
        for record in records[::20]:
            record.update(tags="rare", status="todo")
        owner.import_batch(project=project, source="x", records=records)
    owner.note("x", body="w1 w2 w3", kind="decision")


def lower_the_bounds(monkeypatch):
    monkeypatch.setattr(candidates, "DEPTH", 40)
    monkeypatch.setattr(bm25, "_FEW", 10)
    monkeypatch.setattr(postgresql, "_FEW", 10)


def proposed(caller, text, project=None, **more):
    """The best three by words, of those that the filters let through."""
    within = filters.searched(rights(caller.caller), project, **more)
    state = words.state()
    query = queries.parse(text, state.languages)
    scorer = bm25.Scorer(query, words.frequencies(query.terms, state), state.chunks, state.words)
    found = words.with_any(scorer, within, 3, 6)
    assert not Chunk.objects.filter(pk__in=found).exclude(record__in=within.values("pk")).exists()
    return found[:3]


def test_every_way_finds_the_same_best_chunks_and_only_those_that_pass(filled, owner, outsider, monkeypatch):
    def answers():
        texts = ("w1", "w3 w11", "w1 w2 w3", "w2 w5 w9 w20 w41")
        found = [proposed(owner, text, **one) for text in texts for one in FILTERS]
        found += [proposed(outsider, text) for text in texts]
        found += [outsider.found('"w1 w1"'), outsider.found("w1", partial=True)]
        return found

    complete = answers()
    lower_the_bounds(monkeypatch)
    assert answers() == complete
    # An estimate that is far off may cost time, and nothing else.
    for share in (0.001, 1):
        monkeypatch.setattr(candidates, "_share", lambda *_, share=share: share)
        assert answers() == complete


def test_one_long_record_does_not_crowd_out_the_others_in_any_way(owner, monkeypatch):
    long = owner.note("x", body="\n\n".join(f"heron stork {n} " * 50 for n in range(50)))
    others = [owner.note("x", body=f"heron {n}") for n in range(2)]
    lower_the_bounds(monkeypatch)
    for share in (0.001, 1):
        monkeypatch.setattr(candidates, "_share", lambda *_, share=share: share)
        assert set(owner.found("heron stork")) == {long, *others}


@pytest.mark.sqlite
def test_listing_what_a_narrow_filter_passes_does_not_read_the_rest(filled, owner):
    def cost(project=None, **more):
        within = filters.searched(rights(owner.caller), project, **more)
        query, params = candidates.listed(within).query.sql_with_params()
        return instructions(engine.sql, query, *params)

    narrow = [*FILTERS[2:], {"statuses": ["doing"]}, {"project": "SHOP", "types": ["decision"]}]
    assert [one for one in narrow if cost(**one) > cost() / 3] == []
