import subprocess

import pytest

from afterchat import config
from afterchat.search.meaning import provider
from tests.support.embeddings import real_model
from tests.support.processes import python

HOLDER = """
import sys
from afterchat.ops import gateway
from tests.support.cast import Actor

gateway.open_store()
from afterchat.store.ledger import writing

with writing(Actor("owner").caller):
    print(flush=True)
    sys.stdin.read()
"""


def fill(actor, count, **fields):
    for start in range(0, count, 200):
        numbers = range(start, min(start + 200, count))
        actor.import_batch(project="SHOP", source="x", records=[{"id": f"x{n}", "line": n, **fields} for n in numbers])


def test_every_kind_of_record_is_found_in_other_words(codex, endpoint):
    note, task, commented = codex.note("Car"), codex.task("Wash", context="The car"), codex.task("Misc")
    codex.update_task(ref=commented, comment="car", status="done")
    codex.note("Zebra crossing")
    result = codex.search(query="automobile")
    assert [hit.ref for hit in result.hits][:1] == [note]
    assert {(hit.ref, hit.entry) for hit in result.hits} == {(note, None), (task, None), (commented, f"{commented}.1")}
    assert (result.by_meaning, result.weak, result.notices) == (True, False, [])


def test_filters_apply_before_the_nearest_are_chosen(owner, outsider, endpoint):
    fill(owner, 1300, title="car")
    far = outsider.note("A car among a good many other things")
    owner.reindex()
    assert outsider.found("automobile") == owner.found("automobile", types="note") == [far]
    assert outsider.found("car") == [far]


def test_an_edit_a_delete_and_a_purge_reach_the_vectors(owner, endpoint):
    from afterchat.store.models import Vector

    edited, deleted, purged = (owner.note(f"car {word}") for word in ("one", "two", "six"))
    assert len(owner.found("automobile")) == 3
    owner.update_note(ref=edited, title="doctor")
    owner.update_note(ref=deleted, deleted=True)
    owner.purge(ref=purged)
    assert (owner.found("physician"), owner.search(query="automobile").weak) == ([edited], True)
    assert not {deleted, purged} & set(owner.found("automobile"))
    assert Vector.objects.count() == 2


def test_an_append_embeds_only_what_is_new(owner, endpoint):
    ref = owner.note(body="".join(f"Line {number} of the log.\n" for number in range(400)))
    first = owner.reindex().embedded
    owner.update_note(ref=ref, append="One more.")
    assert (first > 10, owner.reindex().embedded) == (True, 1)


def test_exact_matches_come_first(codex, endpoint):
    prose = codex.note("Buy car", body="Buy car, buy car")
    path = codex.note("Layout", body="Among much else, the code is in buy/car and its tests beside it.")
    assert codex.found("buy/car") == [path, prose]
    requests = len(endpoint.requests)
    assert codex.found('"its tests beside"') == codex.found(path) == [path]
    assert len(endpoint.requests) == requests


def test_a_question_about_a_decision_prefers_decisions(codex, endpoint):
    decision = codex.note("Keep a fallback storage backend", kind="decision", body="It is still needed offline.")
    fill(codex, 15, title="Storage backend")
    assert codex.found("storage backend")[0] != decision
    assert codex.found("which storage backend did we decide on")[0] == decision


def test_it_says_when_nothing_matches_well(codex, endpoint):
    codex.note("Buy a car")
    assert codex.text("search", query="giraffe").startswith(("Nothing matches well", "No match"))
    assert codex.text("search", query=" ".join(f"beast{n}" for n in range(400))[:1900] + " buy").startswith("Nothing")
    assert codex.text("search", query="purchase automobile").startswith("1 found")


def test_it_says_when_meaning_is_off_or_behind_and_words_find_the_rest(owner, outsider, use_model, request):
    first = owner.note("Walrus")
    fill(owner, 80, title="Filler")
    assert owner.search(query="walrus").notices == ["Keyword search only: semantic search is off."]
    request.getfixturevalue("endpoint")
    result = owner.search(query="walrus")
    assert result.hits[0].ref == first
    assert "behind: 65 of the passages" in result.notices[0]
    assert outsider.search(query="walrus").notices == []


def test_ten_hits_fit_in_3500_characters(codex, endpoint):
    blocker = codex.task("Blocker")
    for number in range(12):
        ref = codex.task(f"{number} " + "long title " * 40, parent=blocker, blocked_by=blocker, priority="urgent")
        codex.update_task(ref=ref, comment="filler " * 50 + "needle " + "filler " * 50)
    text = codex.text("search", query="needle")
    assert (text.count("needle"), len(text) <= 3500) == (10, True)


def test_reciprocal_rank_fusion_is_a_setting(codex, endpoint, monkeypatch):
    by_meaning = codex.note("car car car")
    by_chance = codex.note("Weekly sync", body="Someone was there, with a good many other people, notes and things.")
    query = "automobile automobile automobile машина someone aardvark baboon caribou"
    assert codex.found(query)[0] == by_meaning
    monkeypatch.setenv("AFTERCHAT_FUSION", "RRF")
    assert codex.found(query)[0] == by_chance
    monkeypatch.setenv("AFTERCHAT_FUSION", "best")
    assert "gated or rrf" in codex.refused("search", query=query)


def test_a_command_never_downloads_the_model_to_search(codex, use_model, monkeypatch, tmp_path):
    monkeypatch.setattr(config, "models_folder", lambda: tmp_path / "models")
    use_model("")
    ref = codex.note("Walrus")
    result = codex.search(query="walrus")
    assert (result.hits[0].ref, "`afterchat reindex` fetches it" in result.notices[0]) == (ref, True)
    assert provider.current().model is None


@pytest.mark.parametrize("model", [config.DEFAULT_MODEL, "Xenova/all-MiniLM-L6-v2"])
def test_a_real_model_finds_what_was_meant(codex, use_model, model):
    use_model(real_model(model))
    runners = codex.note(
        "Runners stay simple", body="Workers only execute jobs: no queueing, planning or orchestration."
    )
    refunds = codex.note("Refunds take five days", body="The bank returns a customer's money within a week.")
    codex.note("Logo colours", body="Use the dark green on white.")
    assert codex.found("why remote execution must not become a scheduler")[0] == runners
    assert codex.found("how long until shoppers are reimbursed")[0] == refunds
    assert codex.search(query="how do penguins stay warm").weak
    if model == config.DEFAULT_MODEL:
        hint = "why remote execution must not become a scheduler"
        heading, first, *_ = codex.text("search", query=hint, project="SHOP").splitlines()
        assert heading == "The closest in SHOP. None is a sure match, but one may be the answer:"
        assert first.startswith(runners)
        for question in ("когда покупателю вернут деньги", "kdy zákazník dostane peníze zpět", "退款需要多久"):
            assert codex.found(question)[0] == refunds
    sentence = "Customers are charged twice when the network drops."
    usual = "The weekly meeting was short. Anna showed the new chart. Lunch came late. The printer is out of paper. "
    codex.note("Diary", body=f"{usual * 2}{sentence} {usual}")
    for question in ["duplicate billing", "деньги списываются два раза"][: 2 if model == config.DEFAULT_MODEL else 1]:
        assert sentence in [hit.match for hit in codex.search(query=question).hits]


def test_a_search_does_not_wait_for_another_writer(codex, endpoint):
    ref = codex.note("car")
    codex.search(query="car")
    codex.note("Waiting for its vector")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with python(HOLDER, **pipes) as holder:
        holder.stdout.readline()
        result = codex.search(query="automobile")
    assert (result.hits[0].ref, "behind: 1 of" in result.notices[0]) == (ref, True)
