import pytest

from afterchat.search.meaning import model, provider

pytestmark = pytest.mark.sqlite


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
    endpoint.behave = lambda texts: endpoint.released.wait() and None
    for _ in range(3):
        result = codex.search(query="car")
        assert (result.hits[0].ref, "did not answer within" in result.notices[0]) == (ref, True)
    assert len(endpoint.requests) == 1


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
