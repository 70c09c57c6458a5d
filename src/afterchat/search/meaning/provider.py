"""This process's model. It is opened when first needed; until then not even numpy is loaded."""

import hashlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from afterchat import config
from afterchat.search.meaning import cache
from afterchat.search.meaning.embedder import Embedder, EmbeddingsUnavailable

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

logger = logging.getLogger(__name__)

FIRST_RETRY_S = 2.0
_LAST_RETRY_S = 120.0
# How long a caller waits for the model to open. It goes on opening after that.
LOAD_WAIT_S, ENDPOINT_LOAD_WAIT_S = 20.0, 5.0
_NO_RUNTIME = (
    "the local model needs onnxruntime, which is not installed. Install Afterchat with Python 3.13, or set "
    "AFTERCHAT_EMBEDDINGS to an embeddings endpoint, such as Ollama's"
)
_providers: dict[config.Embeddings, "Provider"] = {}


def current() -> "Provider | None":
    if not (setting := config.embeddings()):
        return None
    return _providers.get(setting) or _providers.setdefault(setting, Provider(setting))


def of_an_earlier_model(key: str) -> "Provider | None":
    """Give the model whose vectors are stored under this key, if it is still on this machine."""
    folder = cache.folder_with(key)
    if not folder:
        return None
    setting = config.Embeddings(str(folder))
    return _providers.get(setting) or _providers.setdefault(setting, Provider(setting, prepared=folder))


def close_earlier_models() -> None:
    for setting, one in list(_providers.items()):
        if one.prepared:
            _providers.pop(setting, None)


def close_all() -> None:
    cache.stop_preparing()
    while _providers:
        _providers.popitem()[1].close()


class Provider:
    def __init__(self, setting: config.Embeddings, prepared: Path | None = None) -> None:
        self.setting, self.prepared = setting, prepared
        self.is_endpoint = setting.source.lower().startswith(("http://", "https://"))
        self.model: Model | None = None
        # Whether a background thread of this process will fetch the model.
        self.is_tended = False
        self._lock = threading.Lock()
        self._opening: Future[Model] | None = None
        self._waited_until = 0.0
        self._percent: int | None = None
        self._failed_key: str | None = None
        self._failure, self._retry_at, self._pause = "", 0.0, 0.0

    @cached_property
    def _folder(self) -> Path:
        return self.prepared or cache.folder_for(self.setting.source)

    @cached_property
    def lacks_runtime(self) -> bool:
        """Whether it is a local model that nothing here can run. Some Macs have no onnxruntime for Python 3.14."""
        return not self.is_endpoint and find_spec("onnxruntime") is None

    def key(self) -> str | None:
        """What its vectors are stored under. None until a local model is fetched."""
        if self.model:
            return self.model.key
        if self.is_endpoint:
            key = _digest(f"{self.setting.source} {self.setting.model}")
        elif manifest := cache.manifest(self._folder):
            key = manifest["key"]
        else:
            return None
        prefix = self.setting.passage_prefix
        return key if prefix is None else _digest(f"{key} {prefix}")

    def ready(self) -> "Model | None":
        """The model, if it is open and has not just failed."""
        return None if self._failure else self.model

    def failure(self) -> str:
        """Say why it cannot be used, as far as that is known without trying."""
        if self.lacks_runtime:
            return _NO_RUNTIME
        if not self.key():
            try:
                cache.require_name(self.setting.source)
            except EmbeddingsUnavailable as error:
                return str(error)
        return self._failure

    def is_resting(self) -> bool:
        """Whether it has just failed. It is then left alone, so that callers do not each wait for the next failure."""
        # Meanwhile `reindex` may have fetched it, in another process.
        return time.monotonic() < self._retry_at and (self.is_endpoint or self.key() == self._failed_key)

    def fetch(self, progress: Callable[[int], None] = lambda percent: None) -> None:
        def tell(percent: int) -> None:
            self._percent = percent
            progress(percent)

        self._require_runtime()
        if not self.key():
            try:
                with self._recording_failure():
                    self._percent = 0
                    cache.prepare(self.setting.source, tell)
            finally:
                self._percent = None

    @contextmanager
    def using(self, *, is_patient: bool = False) -> Iterator["Model"]:
        """Give the open model. Raises EmbeddingsUnavailable, at once if it is not here or has just failed."""
        self._require_runtime()
        if self.is_resting():
            raise EmbeddingsUnavailable(self._failure)
        if not self.key():
            if failure := self.failure():
                raise EmbeddingsUnavailable(failure)
            if self.is_tended:
                raise EmbeddingsUnavailable(f"the model is being downloaded ({self._percent or 0}%)")
            raise EmbeddingsUnavailable("the model is not on this machine yet; `afterchat reindex` fetches it")
        model = self.model or self._opened(is_patient)
        with self._recording_failure():
            yield model

    def _require_runtime(self) -> None:
        if self.lacks_runtime:
            raise EmbeddingsUnavailable(_NO_RUNTIME)

    def _opened(self, is_patient: bool) -> "Model":
        """Open it in a thread of its own, so that a slow start is not given up when one caller stops waiting."""
        with self._lock:
            if self.model:
                return self.model
            if not self._opening or self._opening.done():
                self._opening = Future()
                self._waited_until = time.monotonic() + (ENDPOINT_LOAD_WAIT_S if self.is_endpoint else LOAD_WAIT_S)
                threading.Thread(target=self._open_for, args=[self._opening], daemon=True).start()
            opening = self._opening
        if not wait([opening], None if is_patient else max(self._waited_until - time.monotonic(), 0)).done:
            raise EmbeddingsUnavailable(
                "the model is still loading, or its server does not answer"
                if self.is_endpoint
                else "the model is still loading"
            )
        return opening.result()

    def _open_for(self, opening: "Future[Model]") -> None:
        try:
            with self._recording_failure():
                model = self.model = self._open()
        except Exception as error:  # noqa: BLE001
            opening.set_exception(error)
        else:
            opening.set_result(model)

    def close(self) -> None:
        model, self.model = self.model, None
        if model:
            model.embedder.close()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except EmbeddingsUnavailable as error:
            if str(error) != self._failure and self.is_tended:
                logger.warning("Keyword search only: %s.", error)
            self._pause = min(2 * self._pause or FIRST_RETRY_S, _LAST_RETRY_S)
            self._failure, self._retry_at = str(error), time.monotonic() + self._pause
            self._failed_key = self.key()
            if self.is_endpoint:
                self.model = None  # It may come back with another model behind the same name.
            raise
        self._failure, self._retry_at, self._pause = "", 0.0, 0.0

    def _open(self) -> "Model":
        from afterchat.search.meaning.model import Model

        key = self.key() or ""
        manifest = None if self.is_endpoint else cache.manifest(self._folder)
        try:
            embedder = self._embedder(manifest)
            given = (self.setting.query_prefix, self.setting.passage_prefix)
            query, passage = (own if ours is None else ours for own, ours in zip(embedder.prefixes, given, strict=True))
            embedder.prefixes = query, passage
            return Model(key, embedder)
        except EmbeddingsUnavailable:
            raise
        except ImportError as error:
            raise EmbeddingsUnavailable(f"{error.name} cannot be imported; install Afterchat again") from error
        except Exception as error:  # Neither onnxruntime nor tokenizers has an error class for a damaged file.
            if manifest and not isinstance(error, MemoryError):
                shutil.rmtree(self._folder, ignore_errors=True)  # It is derived, and the next fetch makes it again.
            raise EmbeddingsUnavailable(
                f"the model could not be opened ({type(error).__name__}); check AFTERCHAT_EMBEDDINGS"
            ) from error

    def _embedder(self, manifest: cache.Manifest | None) -> Embedder:
        if manifest:
            os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
            from afterchat.search.meaning.local import Local

            return Local(self._folder, manifest)
        from afterchat.search.meaning.endpoint import Endpoint

        return Endpoint(self.setting.source, self.setting.model, self.setting.key)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
