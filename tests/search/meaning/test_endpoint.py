import threading
import time

import pytest

from afterchat.search.meaning import endpoint as endpoints
from afterchat.search.meaning import model, provider
from tests.support.embeddings import eventually

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(endpoints, "FIRST_PAUSE_S", 0.01)


def test_it_sends_the_model_the_key_and_nomics_prefixes(codex, endpoint, use_model, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_MODEL", "nomic-embed-text")
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_KEY", "sesame")
    ref = codex.note("car")
    for url in (endpoint.url, f"{endpoint.url}/embeddings/", endpoint.url.removesuffix("/v1")):
        use_model(url)
        assert codex.found("automobile") == [ref]
    assert {(one["path"], one["model"], one["authorization"]) for one in endpoint.requests} == {
        ("/v1/embeddings", "nomic-embed-text", "Bearer sesame")
    }
    assert {"search_query: automobile", "search_document: car"} <= set(endpoint.embedded)


@pytest.mark.parametrize(
    ("answer", "notice"),
    [
        ((500, "secret detail"), "HTTP 500"),
        ((429, ""), "HTTP 429"),
        ((401, "secret detail"), "check AFTERCHAT_EMBEDDINGS_KEY"),
        ((400, ""), "check AFTERCHAT_EMBEDDINGS_MODEL"),
        ((200, "<html>"), "one vector for each text"),
        ((200, '{"data": []}'), "one vector for each text"),
        ((200, '{"data": [{"embedding": [NaN]}]}'), "one vector for each text"),
        ((200, '{"data": [{"embedding": [1, 2]}]}'), "changed the size"),
    ],
)
def test_after_a_failure_search_goes_by_words_says_why_and_recovers(codex, endpoint, answer, notice):
    ref = codex.note("car")
    assert codex.found("automobile") == [ref]
    endpoint.behave = lambda texts: answer
    result = codex.search(query="car")
    assert (result.hits[0].ref, result.by_meaning) == (ref, False)
    assert notice in result.notices[0]
    assert "secret" not in result.notices[0]
    endpoint.behave = lambda texts: None
    assert codex.found("automobile") == [ref]


def test_a_server_that_hangs_is_given_up_on_and_then_left_alone(codex, endpoint, monkeypatch):
    monkeypatch.setattr(model, "QUERY_TIMEOUT_S", 0.2)
    monkeypatch.setattr(provider, "FIRST_RETRY_S", 100)
    ref = codex.note("car")
    codex.found("car")
    endpoint.requests.clear()
    endpoint.behave = lambda texts: endpoint.released.wait() and None
    for _ in range(3):
        result = codex.search(query="car")
        assert (result.hits[0].ref, "did not answer within" in result.notices[0]) == (ref, True)
    assert len(endpoint.requests) == 1


def test_a_slow_first_load_is_not_dropped_and_only_the_first_search_waits_for_it(codex, endpoint, monkeypatch):
    monkeypatch.setattr(model, "QUERY_TIMEOUT_S", 0.2)
    monkeypatch.setattr(provider, "ENDPOINT_LOAD_WAIT_S", 0.3)
    ref = codex.note("car")
    loaded = threading.Event()
    endpoint.behave = lambda texts: loaded.wait() and None
    for _ in range(3):
        result = codex.search(query="car")
        assert (result.hits[0].ref, "still loading" in result.notices[0]) == (ref, True)
    assert len(endpoint.requests) == 1
    monkeypatch.setattr(model, "QUERY_TIMEOUT_S", 5)
    loaded.set()
    assert eventually(lambda: codex.found("automobile")) == [ref]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_waited_for_by_reindex_for_as_long_as_it_asks(owner, endpoint, status):
    owner.note("car")
    times = []

    def busy_once(texts):
        times.append(time.monotonic())
        return (status, "", {"Retry-After": "1"}) if len(times) == 2 else None

    endpoint.behave = busy_once
    assert owner.reindex().embedded == 1
    assert times[2] - times[1] >= 1


@pytest.mark.parametrize("retry_after", ["3000", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_search_neither_waits_for_a_busy_server_nor_asks_it_again_too_soon(codex, endpoint, retry_after):
    ref = codex.note("car")
    codex.found("car")
    endpoint.requests.clear()
    endpoint.behave = lambda texts: (429, "", {"Retry-After": retry_after})
    for _ in range(3):
        result = codex.search(query="car")
        assert (result.hits[0].ref, "is busy (HTTP 429)" in result.notices[0]) == (ref, True)
    assert len(endpoint.requests) == 1


def test_prefixes_can_be_set_and_a_new_one_for_passages_gets_new_vectors(owner, endpoint, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_MODEL", "nomic-embed-text")
    owner.note("car")
    owner.reindex()
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_QUERY_PREFIX", "Find: ")
    assert owner.reindex().embedded == 0
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_PASSAGE_PREFIX", "none")
    assert owner.reindex().embedded == 1
    owner.found("automobile")
    assert endpoint.embedded[-2:] == ["car", "Find: automobile"]


def test_a_server_that_is_down_is_named_without_its_password(codex, endpoint, use_model):
    codex.note("car")
    endpoint.shutdown()
    endpoint.server_close()
    use_model(endpoint.url.replace("//", "//me:secret@") + "?key=secret")
    [notice] = codex.search(query="car").notices
    assert ("cannot be reached" in notice, "secret" in notice) == (True, False)


@pytest.mark.parametrize("status", [400, 500])
def test_batches_and_texts_shrink_to_what_the_server_takes_and_a_bad_text_holds_up_no_other(owner, endpoint, status):
    def strict(texts):
        return (status, "") if len(texts) > 3 or any(len(text) > 300 or "poison" in text for text in texts) else None

    endpoint.behave = strict
    long, _ = owner.note("car", body="car " * 150), owner.note("poison")
    others = [owner.note(f"doctor {number}") for number in range(5)]
    assert owner.reindex().embedded == 7
    assert (owner.found("automobile"), sorted(owner.found("physician"))) == ([long], others)
    endpoint.behave = lambda texts: None
    assert owner.reindex().embedded == 1


def test_another_model_behind_the_same_name_is_noticed_by_its_size(codex, endpoint):
    ref = codex.note("car")
    assert codex.found("automobile") == [ref]
    endpoint.dimensions = 300
    assert not codex.search(query="automobile").by_meaning
    assert codex.found("automobile") == [ref]
