"""This process's model. It is opened when first needed; until then not even numpy is loaded."""

import hashlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from afterchat import config
from afterchat.search.meaning import cache
from afterchat.search.meaning.embedder import EmbeddingsUnavailable

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

logger = logging.getLogger(__name__)

FIRST_RETRY_S = 2.0
_LAST_RETRY_S = 120.0
_LOAD_WAIT_S = 20
_providers: dict[config.Embeddings, "Provider"] = {}


def current() -> "Provider | None":
    if not (setting := config.embeddings()):
        return None
    return _providers.get(setting) or _providers.setdefault(setting, Provider(setting))


def close_all() -> None:
    cache.stop_preparing()
    while _providers:
        _providers.popitem()[1].close()


class Provider:
    def __init__(self, setting: config.Embeddings) -> None:
        self.setting = setting
        self.is_endpoint = setting.source.lower().startswith(("http://", "https://"))
        self.model: Model | None = None
        # Whether a background thread of this process will fetch the model.
        self.is_tended = False
        self._lock = threading.Lock()
        self._percent: int | None = None
        self._failed_key: str | None = None
        self._failure, self._retry_at, self._pause = "", 0.0, 0.0

    @cached_property
    def _folder(self) -> Path:
        return cache.folder_for(self.setting.source)

    def key(self) -> str | None:
        """What its vectors are stored under. None until a local model is fetched."""
        if self.model:
            return self.model.key
        if self.is_endpoint:
            return hashlib.sha256(f"{self.setting.source} {self.setting.model}".encode(errors="replace")).hexdigest()
        manifest = cache.manifest(self._folder)
        return manifest["key"] if manifest else None

    def ready(self) -> "Model | None":
        """The model, if it is open and has not just failed."""
        return None if self._failure else self.model

    def is_resting(self) -> bool:
        """Whether it has just failed. It is then left alone, so that callers do not each wait for the next failure."""
        # Meanwhile `reindex` may have fetched it, in another process.
        return time.monotonic() < self._retry_at and (self.is_endpoint or self.key() == self._failed_key)

    def fetch(self, progress: Callable[[int], None] = lambda percent: None) -> None:
        def tell(percent: int) -> None:
            self._percent = percent
            progress(percent)

        if not self.key():
            try:
                with self._recording_failure():
                    self._percent = 0
                    cache.prepare(self.setting.source, tell)
            finally:
                self._percent = None

    @contextmanager
    def using(self) -> Iterator["Model"]:
        """Give the open model. Raises EmbeddingsUnavailable, at once if it is not here or has just failed."""
        if self.is_resting():
            raise EmbeddingsUnavailable(self._failure)
        if not self.key():
            cache.require_name(self.setting.source)
            if self._failure:
                raise EmbeddingsUnavailable(self._failure)
            if self.is_tended:
                raise EmbeddingsUnavailable(f"the model is being downloaded ({self._percent or 0}%)")
            raise EmbeddingsUnavailable("the model is not on this machine yet; `afterchat reindex` fetches it")
        if not self._lock.acquire(timeout=_LOAD_WAIT_S):
            raise EmbeddingsUnavailable("the model is still loading")
        with self._recording_failure():
            try:
                model = self.model = self.model or self._open()
            finally:
                self._lock.release()
            yield model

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
                logger.warning("Search goes by words only: %s.", error)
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
            if manifest:
                os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
                from afterchat.search.meaning.local import Local

                return Model(key, Local(self._folder, manifest))
            from afterchat.search.meaning.endpoint import Endpoint

            return Model(key, Endpoint(self.setting.source, self.setting.model, self.setting.key))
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
