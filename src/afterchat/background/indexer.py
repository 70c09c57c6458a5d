"""Keeps the indexes complete: renews outdated records, fetches the model, and embeds what has no vector."""

import logging
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from django.db import connection

from afterchat.background import rest
from afterchat.background.faults import rest_after
from afterchat.ops.core import usage
from afterchat.ops.indexing import commit_repair, commit_vectors, embedding, repair
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.store.index import pgvector, vectors
from afterchat.store.index.memory import memory

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model

logger = logging.getLogger(__name__)

_POLL_S = 0.5
# A process that has neither written nor loaded the model leaves the work to others for so long, and stays small.
_BYSTANDER_WAIT_S = 3
_AFTER_A_FAULT_S = 30


def run(stopping: threading.Event) -> None:
    indexer = _Indexer(stopping)
    pause = _POLL_S
    while not stopping.wait(pause):
        try:
            indexer.step()
            pause = _POLL_S
        except Exception as error:  # noqa: BLE001
            pause = rest_after(error, "Indexing", _AFTER_A_FAULT_S)
        rest.wait_until_used()
    connection.close()


class _Indexer:
    def __init__(self, stopping: threading.Event) -> None:
        self.stopping = stopping
        self.source = provider.current()
        self.checked = False
        self.unattended_since: float | None = None
        self.logged_tenths = -1

    def step(self) -> None:
        if repair.is_check_due():
            repair.with_repair(repair.check)
        usage.fold_if_long()
        if not self.checked:
            if self.source and (space := embedding.stored_space(self.source.key())):
                repair.check_vectors(space)
            self.checked = True
        while repair.with_repair(repair.renew_some) and not self.stopping.wait(0.01):
            pass
        for _ in commit_repair.upkeep():
            if self.stopping.wait(0.01):
                return
        if self.source and not (self.source.lacks_runtime or self.source.is_resting()):
            with suppress(EmbeddingsUnavailable):
                self._embed(self.source)
            self._mirror(self.source)

    def _embed(self, source: provider.Provider) -> None:
        space = embedding.stored_space(source.key())
        if not (vectors.may_be_behind(space) or commit_vectors.projects_behind(space)):
            self.unattended_since = None
            return
        source.fetch(self._log_progress)
        with embedding.turn(source.key() or "") as ours:
            if not ours:
                self.unattended_since = None
            elif source.model or memory().wrote or self._has_waited():
                with source.using(is_patient=True) as model:
                    while not self.stopping.is_set() and self._embed_some(source, model):
                        pass

    def _embed_some(self, source: provider.Provider, model: "Model") -> bool:
        """Embed one batch. Records are asked for first each time, so a new note never waits for a long history."""
        space = embedding.space_for(model)
        if embedding.embed_some(model, space):
            self._mirror(source)
            return True
        if projects := commit_vectors.projects_behind(space):
            commit_vectors.embed_some(model, space, projects[0])
        return bool(projects)

    def _mirror(self, source: provider.Provider) -> None:
        if pgvector.is_there() and (space := embedding.stored_space(source.key())):
            while pgvector.catch_up(space) and not self.stopping.is_set():
                pass

    def _has_waited(self) -> bool:
        self.unattended_since = self.unattended_since or time.monotonic()
        return time.monotonic() - self.unattended_since > _BYSTANDER_WAIT_S

    def _log_progress(self, percent: int) -> None:
        if percent // 10 != self.logged_tenths:
            self.logged_tenths = percent // 10
            logger.info("Downloading the model for semantic search: %d%%", percent)
