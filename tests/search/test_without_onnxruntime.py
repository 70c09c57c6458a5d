"""scripts/check-install tries the same on an installation that really lacks the package."""

import sys

import pytest

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.search.meaning import provider

pytestmark = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def without_it(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(provider, "_providers", {})
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS", "small")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_search_goes_by_words_and_says_what_to_do(owner):
    ref = owner.note("Keep carts in PostgreSQL")
    found = owner.search(query="carts")
    assert [hit.ref for hit in found.hits] == [ref]
    assert "Keyword search only: the local model needs onnxruntime" in found.notices[0]
    assert "endpoint" in found.notices[0]


def test_doctor_warns(owner):
    [finding] = [one for one in owner.diagnose().findings if one.name == "search"]
    assert finding.result == "warn"
    assert "AFTERCHAT_EMBEDDINGS" in finding.fix


def test_no_model_is_fetched(owner):
    owner.note("Keep carts in PostgreSQL")
    with pytest.raises(Unavailable, match="needs onnxruntime"):
        owner.reindex()
    assert not config.models_folder().exists()


def test_an_endpoint_still_works(owner, endpoint):
    owner.note("Keep carts in PostgreSQL")
    assert owner.reindex().embedded == 1
    assert "search" not in [one.name for one in owner.diagnose().findings]
