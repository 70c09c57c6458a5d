import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from afterchat import config
from afterchat.search.meaning import provider
from tests.support import tiny_model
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
            name = self.path.partition("/resolve/main/")[2].partition("?")[0]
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
                downloads.append(name)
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
    use_model("acme/tiny")
    owner.note("red fox")
    assert "Downloading the model: 100/100" in afterchat("reindex").stderr
    assert hub.count("model.safetensors") == 1
    hub.clear()
    assert "Downloading" not in afterchat("reindex").stderr
    assert (afterchat_json("search", "dog")["by_meaning"], hub) == (True, [])
    use_model("acme/typo")
    assert "HTTP 404; check its name" in afterchat("reindex", exits=1).stderr
