"""An open model: unit vectors for queries and passages, and a scale on which to judge their closeness."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning import tokens
from afterchat.search.meaning.embedder import Embedder, Embedding, EmbeddingsUnavailable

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
# A server such as Ollama loads its model for the first request, and gives that up if the request is dropped.
FIRST_LOAD_TIMEOUT_S = 300.0
# The model lets go of the interpreter, so it runs beside the caller.
_ahead = ThreadPoolExecutor(4, thread_name_prefix="afterchat-embed")


class Packed(NamedTuple):
    """What is kept of a passage."""

    vector: Vector
    # Empty unless the model's tokens are matched.
    signs: bytes


class Model:
    def __init__(self, key: str, embedder: Embedder) -> None:
        self.key, self.embedder = key, embedder
        self._recent: dict[str, Packed] = {}
        self._expected: dict[str, Future[list[Packed]]] = {}
        texts = [embedder.prefixes[1] + text for text in (*_UNRELATED, *_UNRELATED_WORDS)]
        samples = self._embed(texts, FIRST_LOAD_TIMEOUT_S)
        vectors = np.array([one.vector for one in samples])
        self._unrelated: Vector = vectors[: len(_UNRELATED)].mean(axis=0)
        self._shortness: Vector = vectors[len(_UNRELATED) :].mean(axis=0)
        self.dimensions = len(self._unrelated)
        rows = [one.tokens for one in samples[: len(_UNRELATED)] if one.tokens is not None]
        self.has_tokens = bool(rows)
        self._usual_token: Vector = np.concatenate(rows).mean(axis=0) if rows else self._unrelated

    def query(self, text: str) -> Embedding:
        return self._embed([self.embedder.prefixes[0] + text], QUERY_TIMEOUT_S)[0]

    def expect(self, text: str) -> None:
        """Begin to embed a passage that `passage` is about to be asked for."""
        if len(self._expected) >= _REMEMBERED:
            self._expected.clear()
        # No thread can be started while the process ends, or at its limit. Then `passage` does the work.
        with suppress(RuntimeError):
            self._expected[text] = _ahead.submit(self.packed, [text], HINT_TIMEOUT_S)

    def passage(self, text: str) -> Vector:
        """Embed one passage and remember it, since a record that is compared at its creation is indexed next."""
        if len(self._recent) >= _REMEMBERED:
            self._recent.clear()
        begun = self._expected.pop(text, None)
        # One that is still queued would wait for the texts of others, each of which may take all of its time.
        if begun and not begun.cancel():
            [found] = begun.result()
        else:
            [found] = self.packed([text], HINT_TIMEOUT_S)
        self._recent[text] = found
        return found.vector

    def passages(self, texts: Sequence[str], timeout: float) -> Vector:
        return np.array([one.vector for one in self.packed(texts, timeout)])

    def packed(self, texts: Sequence[str], timeout: float) -> list[Packed]:
        known = {text: one for text in texts if (one := self._recent.pop(text, None))}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            made = self._embed([self.embedder.prefixes[1] + text for text in new], timeout)
            for text, (vector, rows) in zip(new, made, strict=True):
                known[text] = Packed(vector, b"" if rows is None else tokens.signs(rows, self._usual_token))
        return [known[text] for text in texts]

    def token_matches(self, query: Embedding, signs: Mapping[int, bytes]) -> dict[int, float]:
        """Say how well each passage, given by its signs, matches the query token by token."""
        sound = {key: packed for key, packed in signs.items() if tokens.is_sound(packed, self.dimensions)}
        if query.tokens is None:
            return {}
        # The first token stands for the whole text, which the vector has judged already.
        own = _unit(query.tokens[1:] - self._usual_token)
        return dict(zip(sound, tokens.matches(own, list(sound.values())).tolist(), strict=True))

    def span_matches(self, query: Embedding, text: str, signs: bytes, cuts: Sequence[int]) -> list[float]:
        """Say how well a passage matches the query between each cut and the next. Without its signs, say nothing."""
        if not tokens.is_sound(signs, self.dimensions):
            return []
        rows = tokens.rows(signs, self.dimensions)
        prefix = self.embedder.prefixes[1]
        count = self.embedder.count_tokens
        # The first token stands for the whole text. And a file's name in front may have changed since it was embedded.
        shift = 1 - count("") + len(rows) - count(prefix + text)
        places = [max(shift + count(prefix + text[:cut].rstrip()), 0) for cut in cuts]
        stretches = [b"".join(rows[first:last]) for first, last in pairwise(places)]
        scores = self.token_matches(query, dict(enumerate(stretches)))
        lowest = min(scores.values(), default=0)
        return [scores.get(number, lowest) for number in range(len(stretches))]

    def cosines(self, query: Embedding, texts: Sequence[str]) -> list[float]:
        return [float(vector @ query.vector) for vector in self.passages(texts, HINT_TIMEOUT_S)]

    def bias(self, words: int) -> Vector:
        """The part to take out of a query of a few words, which is close to any short text, whatever that says."""
        return self._shortness * min(max(6 - words, 0) / 8, 0.5)

    def closeness(self, vector: Vector, cosines: Vector) -> Vector:
        """Rescale cosines so that 0 is as close as unrelated text, and 1 is the same."""
        start = min(float(vector @ self._unrelated), 0.99)
        return (cosines - start) / (1 - start)

    def _embed(self, texts: Sequence[str], timeout: float) -> list[Embedding]:
        try:
            made = self.embedder.embed(texts, timeout)
        except EmbeddingsUnavailable:
            raise
        except Exception as error:  # onnxruntime's errors have no common base.
            raise EmbeddingsUnavailable(f"the model failed ({type(error).__name__})") from error
        return [Embedding(_unit(one.vector), None if one.tokens is None else _unit(one.tokens)) for one in made]


def _unit(vectors: Vector) -> Vector:
    vectors = np.nan_to_num(vectors.astype(np.float32))
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
