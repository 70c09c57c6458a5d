import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterchat import config
from afterchat.search.meaning import cache, provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.store.models import Space, TokenSigns
from tests.support import tiny_model, tiny_modernbert
from tests.support.processes import afterchat, afterchat_json

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def empty_caches(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "caches"))


@pytest.mark.parametrize(
    ("model_type", "first_position", "first_token"), [("bert", 0, False), ("xlm-roberta", 2, True)]
)
def test_the_int8_graph_computes_what_the_weights_say(use_model, tmp_path, model_type, first_position, first_token):
    use_model(folder := tiny_model.write(tmp_path / "model", model_type=model_type, first_token=first_token))
    provider.current().fetch()
    with provider.current().using() as model:
        for text in ("fox", "red fox runs", "green dog sleeps fox runs red"):
            expected = tiny_model.reference(folder, text, first_position=first_position, first_token=first_token)
            assert model.query(text).vector @ expected > 0.999
        assert model.query("fox " * 1000).vector.shape == (tiny_model.WIDTH,)


@pytest.mark.parametrize("is_of_transformers_5", [False, True])
def test_a_modernberts_graph_computes_each_token(use_model, tmp_path, is_of_transformers_5):
    use_model(folder := tiny_modernbert.write(tmp_path / "model", is_of_transformers_5=is_of_transformers_5))
    provider.current().fetch()
    with provider.current().using() as model:
        for text in ("fox", "green dog sleeps fox runs red dog dog"):
            found, expected = model.query(text), tiny_modernbert.reference(folder, text)
            assert (found.tokens * expected).sum(axis=1).min() > 0.995
            assert found.vector @ expected[0] > 0.995
        assert len(model.query("fox " * 1000).tokens) == 38


def test_a_passages_tokens_are_matched_and_go_with_it(owner, use_model, tmp_path):
    use_model(tiny_modernbert.write(tmp_path / "model"))
    fox, dog = owner.note("red fox runs"), owner.note("green dog sleeps")
    owner.reindex()
    signs = {one.chunk.record.ref: bytes(one.packed) for one in TokenSigns.objects.all()}
    with provider.current().using() as model:
        matches = model.token_matches(model.query("red fox runs"), signs | {"damaged": b"x"})
    assert (set(matches), matches[fox] > matches[dog]) == ({fox, dog}, True)
    assert owner.found("red fox runs")[0] == fox
    owner.purge(ref=dog)
    assert TokenSigns.objects.count() == 1


def test_a_way_of_pooling_that_is_not_done_is_refused(owner, use_model, tmp_path):
    use_model(folder := tiny_model.write(tmp_path / "model"))
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    assert "it pools by max" in afterchat("reindex", exits=1).stderr


def test_after_a_change_of_model_the_earlier_one_answers_until_the_new_one_has_its_vectors(owner, use_model, tmp_path):
    use_model(tiny_model.write(tmp_path / "earlier"))
    refs = [owner.note(f"red fox {number}") for number in range(20)]
    owner.reindex()
    use_model(tiny_model.write(tmp_path / "later", seed=1))
    for _ in ("not fetched", "fetched"):
        found = owner.search(query="dog", limit=30)
        assert (found.by_meaning, "previous model" in found.notices[0]) == (True, True)
        assert {hit.ref for hit in found.hits} <= set(refs)
        provider.current().fetch()
    assert owner.reindex().embedded == 20
    found = owner.search(query="dog")
    assert (found.by_meaning, found.notices, Space.objects.count()) == (True, [], 1)


def test_the_earlier_model_does_not_hide_that_the_new_one_cannot_be_had(owner, use_model, tmp_path):
    use_model(tiny_model.write(tmp_path / "earlier"))
    owner.note("red fox")
    owner.reindex()
    use_model(folder := tiny_model.write(tmp_path / "later", seed=1))
    (folder / "tokenizer.json").unlink()
    with pytest.raises(EmbeddingsUnavailable):
        provider.current().fetch()
    found = owner.search(query="dog")
    assert (found.by_meaning, "it needs tokenizer.json" in found.notices[0]) == (True, True)
    use_model("no such folder")
    assert "AFTERCHAT_EMBEDDINGS takes" in owner.search(query="dog").notices[0]


def test_the_models_that_were_measured_are_pinned(monkeypatch):
    for setting in ("", "small"):
        monkeypatch.setenv("AFTERCHAT_EMBEDDINGS", setting)
        assert len(cache.on_the_hub(config.embeddings().source)[1]) == 40
    assert cache.on_the_hub(f"{config.DEFAULT_MODEL}@main") == (config.DEFAULT_MODEL, "main")


def test_a_folder_whose_weights_change_is_another_model(owner, use_model, tmp_path):
    use_model(tiny_model.write(tmp_path / "model"))
    owner.note("red fox")
    assert [afterchat_json("reindex")["embedded"] for _ in range(2)] == [1, 0]
    tiny_model.write(tmp_path / "model", seed=1)
    assert afterchat_json("reindex")["embedded"] == 1


@pytest.mark.warm
def test_a_damaged_copy_of_the_model_is_prepared_again(owner, use_model, tmp_path):
    use_model(tiny_model.write(tmp_path / "model"))
    ref = owner.note("red fox")
    afterchat("reindex")
    next(config.models_folder().glob("*/model.onnx")).write_text("damaged")
    result = afterchat_json("search", "fox")
    assert (result["hits"][0]["ref"], "could not be opened" in result["notices"][0]) == (ref, True)
    afterchat("reindex")
    assert afterchat_json("search", "fox")["by_meaning"]


def test_what_is_no_model_is_refused_with_what_one_needs(owner, use_model, tmp_path):
    for source, advice in [(tmp_path, "needs tokenizer.json"), (tmp_path / "missing", "a folder that exists")]:
        use_model(source)
        assert advice in afterchat("reindex", exits=1).stderr


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves one model as huggingface.co would, and lists the files that were downloaded."""
    folder, downloads, commit = tiny_model.write(tmp_path / "served"), [], "c" * 40
    files = [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")]

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            revision, _, name = self.path.partition("/resolve/")[2].partition("?")[0].partition("/")
            listing = {"id": "acme/tiny", "sha": commit, "siblings": [{"rfilename": file} for file in files]}
            content = (folder / name).read_bytes() if name in files else json.dumps(listing).encode()
            self.send_response(200 if "acme/tiny" in self.path else 404)
            headers = {
                "X-Repo-Commit": commit,
                "ETag": hashlib.sha1(content).hexdigest(),
                "Content-Length": len(content),
            }
            for header, value in headers.items():
                self.send_header(header, str(value))
            self.end_headers()
            if self.command == "GET":
                downloads.append(f"{revision}/{name}")
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield downloads
        server.shutdown()


def test_a_model_is_downloaded_by_name_once_and_with_progress(owner, use_model, hub):
    use_model("acme/tiny@v2")
    owner.note("red fox")
    assert "Downloading the model: 100/100" in afterchat("reindex").stderr
    assert hub.count("v2/model.safetensors") == 1
    hub.clear()
    assert "Downloading" not in afterchat("reindex").stderr
    assert (afterchat_json("search", "dog")["by_meaning"], hub) == (True, [])
    use_model("acme/typo")
    assert "HTTP 404; check its name" in afterchat("reindex", exits=1).stderr
