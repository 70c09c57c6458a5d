"""An open model: unit vectors for queries and passages, and a scale on which to judge their closeness."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning.embedder import Embedder, EmbeddingsUnavailable

Vector = NDArray[np.float32]

# Cosines are on another scale in each model: unrelated texts get 0.05 in one and 0.75 in another. How close a text is
# to these, which are about nothing that anyone works on, shows where the scale begins.
_UNRELATED = (
    "The tide went out before dawn.",
    "Knead the dough and let it rise overnight.",
    "A violin has four strings.",
    "The train to the coast was late again.",
    "Glaciers carve deep valleys.",
    "He lost his umbrella on Tuesday.",
    "Bees find their way by the sun.",
    "The museum closes early in winter.",
)
_UNRELATED_WORDS = ("tide", "dough", "violin", "train", "glacier", "umbrella", "bees", "museum")
_REMEMBERED = 256
# How long to wait for an endpoint: for a hint, for a search, and with nobody waiting.
HINT_TIMEOUT_S = 0.5
QUERY_TIMEOUT_S = 5.0
BATCH_TIMEOUT_S = 60.0
# The model lets go of the interpreter, so it runs beside the caller.
_ahead = ThreadPoolExecutor(4, thread_name_prefix="afterchat-embed")


class Model:
    def __init__(self, key: str, embedder: Embedder) -> None:
        self.key, self.embedder = key, embedder
        self._recent: dict[str, Vector] = {}
        self._expected: dict[str, Future[Vector]] = {}
        samples = self.passages([*_UNRELATED, *_UNRELATED_WORDS], QUERY_TIMEOUT_S)
        self._unrelated: Vector = samples[: len(_UNRELATED)].mean(axis=0)
        self._shortness: Vector = samples[len(_UNRELATED) :].mean(axis=0)
        self.dimensions = len(self._unrelated)

    def query(self, text: str) -> Vector:
        return np.asarray(self._embed([self.embedder.prefixes[0] + text], QUERY_TIMEOUT_S)[0])

    def expect(self, text: str) -> None:
        """Begin to embed a passage that `passage` is about to be asked for."""
        if len(self._expected) >= _REMEMBERED:
            self._expected.clear()
        # No thread can be started while the process ends, or at its limit. Then `passage` does the work.
        with suppress(RuntimeError):
            self._expected[text] = _ahead.submit(self.passages, [text], HINT_TIMEOUT_S)

    def passage(self, text: str) -> Vector:
        """Embed one passage and remember it, since a record that is compared at its creation is indexed next."""
        if len(self._recent) >= _REMEMBERED:
            self._recent.clear()
        begun = self._expected.pop(text, None)
        # One that is still queued would wait for the texts of others, each of which may take all of its time.
        if begun and not begun.cancel():
            [vector] = begun.result()
        else:
            [vector] = self.passages([text], HINT_TIMEOUT_S)
        self._recent[text] = vector
        return np.asarray(vector)

    def passages(self, texts: Sequence[str], timeout: float) -> Vector:
        known = {text: vector for text in texts if (vector := self._recent.pop(text, None)) is not None}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            vectors = self._embed([self.embedder.prefixes[1] + text for text in new], timeout)
            known.update(zip(new, vectors, strict=True))
        return np.array([known[text] for text in texts])

    def bias(self, words: int) -> Vector:
        """The part to take out of a query of a few words, which is close to any short text, whatever that says."""
        return self._shortness * min(max(6 - words, 0) / 8, 0.5)

    def closeness(self, vector: Vector, cosines: Vector) -> Vector:
        """Rescale cosines so that 0 is as close as unrelated text, and 1 is the same."""
        start = min(float(vector @ self._unrelated), 0.99)
        return (cosines - start) / (1 - start)

    def _embed(self, texts: Sequence[str], timeout: float) -> Vector:
        try:
            vectors = np.nan_to_num(self.embedder.embed(texts, timeout).astype(np.float32))
        except EmbeddingsUnavailable:
            raise
        except Exception as error:  # onnxruntime's errors have no common base.
            raise EmbeddingsUnavailable(f"the model failed ({type(error).__name__})") from error
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
