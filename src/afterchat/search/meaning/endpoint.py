"""Embeddings from any server that speaks OpenAI's API."""

import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx2
import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning.embedder import Embedding, EmbeddingsUnavailable, prefixes_for

# Some servers answer 500 to a text that is too long.
_PERHAPS_THE_TEXT = (400, 413, 422, 500)
_SHORTEST = 50
# Too many requests, or the model is still loading.
_BUSY = (429, 503)
# Without a Retry-After, the pause doubles from the first to the longest.
FIRST_PAUSE_S = 1.0
_LONGEST_OWN_PAUSE_S = 60
_LONGEST_PAUSE_S = 3600
_UNHURRIED_S, _PATIENCE_S = 30, 600
# By URL, until when the server asked to be left alone. It outlasts an `Endpoint`, which is made anew after a failure.
_busy_until: dict[str, tuple[float, int]] = {}


class _Rejected(EmbeddingsUnavailable):
    pass


class Endpoint:
    batch_size = 32

    def __init__(self, url: str, model: str, key: str) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/") or "/v1"
        self.url = parts._replace(path=path.removesuffix("/embeddings") + "/embeddings").geturl()
        # Messages reach every caller, and a URL may hold a password or a key.
        self.name = parts.netloc.rpartition("@")[2]
        self.model, self.key = model, key
        self.prefixes = prefixes_for(model)
        self.dimensions = 0
        local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self.client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, trust_env=not local)

    def close(self) -> None:
        self.client.close()

    def count_tokens(self, text: str) -> int:
        """Give none: an endpoint does not tell of its tokens."""
        return 0

    def embed(self, texts: Sequence[str], timeout: float) -> list[Embedding]:
        return [Embedding(vector) for vector in self._vectors(texts, timeout)]

    def _vectors(self, texts: Sequence[str], timeout: float) -> NDArray[np.float32]:
        try:
            return self._request(texts, timeout)
        except _Rejected:
            self._request(["hello"], timeout)  # If this is rejected too, the texts were not at fault.
        # Servers differ in how many texts, and how long, they take. One bad text must not hold up the others.
        if len(texts) > 1:
            half = len(texts) // 2
            return np.vstack([self._vectors(texts[:half], timeout), self._vectors(texts[half:], timeout)])
        text = texts[0]
        while True:
            with suppress(_Rejected):
                return self._request([text], timeout)
            if len(text) <= _SHORTEST:
                return np.zeros((1, self.dimensions), np.float32)
            text = text[: len(text) // 2]

    def _post_when_free(self, texts: Sequence[str], timeout: float) -> httpx2.Response:
        """Wait for as long as a busy server asks. A short timeout says that a caller is waiting, who would not."""
        last_try_at = time.monotonic() + (_PATIENCE_S if timeout >= _UNHURRIED_S else 0)
        pause = FIRST_PAUSE_S
        while True:
            free_at, status = _busy_until.get(self.url, (0, 0))
            wait = max(free_at - time.monotonic(), 0)
            if free_at > last_try_at:
                raise EmbeddingsUnavailable(
                    f"{self.name} is busy (HTTP {status}), and is not asked again for {wait:.0f} s"
                )
            time.sleep(wait)
            answer = self._post(texts, timeout)
            if answer.status_code not in _BUSY:
                return answer
            asked = _seconds_in(answer.headers.get("Retry-After", ""))
            _busy_until[self.url] = time.monotonic() + min(max(asked, pause), _LONGEST_PAUSE_S), answer.status_code
            pause = min(2 * pause, _LONGEST_OWN_PAUSE_S)

    def _post(self, texts: Sequence[str], timeout: float) -> httpx2.Response:
        body = {"input": list(texts), **({"model": self.model} if self.model else {})}
        try:
            return self.client.post(self.url, json=body, timeout=timeout)
        except httpx2.TimeoutException:
            raise EmbeddingsUnavailable(f"{self.name} did not answer within {timeout:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise EmbeddingsUnavailable(
                f"{self.name} cannot be reached ({type(error).__name__}); is it running?"
            ) from None

    def _request(self, texts: Sequence[str], timeout: float) -> NDArray[np.float32]:
        answer = self._post_when_free(texts, timeout)
        if answer.status_code != 200:
            # Its own words are left out, since they may repeat another caller's text, or the key.
            setting = {401: "KEY", 403: "KEY", 400: "MODEL", 404: "MODEL", 422: "MODEL"}.get(answer.status_code)
            advice = f"; check AFTERCHAT_EMBEDDINGS_{setting}" if setting else ""
            failure = _Rejected if answer.status_code in _PERHAPS_THE_TEXT else EmbeddingsUnavailable
            raise failure(f"{self.name} answered with HTTP {answer.status_code}{advice}")
        try:
            rows = sorted(answer.json()["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
            usable = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size and np.isfinite(vectors).all()
        except (ValueError, KeyError, TypeError, AttributeError):
            usable = False
        if not usable:
            raise EmbeddingsUnavailable(
                f"{self.name} did not answer with one vector for each text; is it an OpenAI-style API?"
            )
        if self.dimensions and vectors.shape[1] != self.dimensions:
            raise EmbeddingsUnavailable(f"{self.name} has changed the size of its vectors")
        self.dimensions = vectors.shape[1]
        return vectors


def _seconds_in(retry_after: str) -> float:
    """Read a Retry-After, which is a number of seconds or a date."""
    with suppress(ValueError):
        return int(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
