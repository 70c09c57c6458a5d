"""A job's way to a local store. The warm process answers, so that no job loads the search model for itself."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass

from afterchat import catalog
from afterchat.domain.caller import Caller
from afterchat.domain.uploads import Download, Upload
from afterchat.local.context import Store
from afterchat.schemas.base import WITH_PARTS, Out
from afterchat.warm.client import in_warm_process


@in_warm_process
def _call(caller: Caller, name: str, arguments: object, key: str) -> str:
    from afterchat.ops import gateway

    return gateway.call(caller, name, arguments, idempotency_key=key).model_dump_json(context=WITH_PARTS)


@dataclass
class WarmStore:
    # For a file, whose bytes cannot be passed on.
    store: Store

    def call(self, caller: Caller, name: str, arguments: object, *, idempotency_key: str | None = None) -> Out:
        answer = _call(caller, name, arguments, idempotency_key or os.urandom(16).hex())
        return catalog.find(name).result.model_validate_json(answer)

    def upload(self, caller: Caller, arguments: object, upload: Upload) -> Out:
        return self.store.upload(caller, arguments, upload)

    def download(self, caller: Caller, ref: str) -> AbstractContextManager[Download]:
        return self.store.download(caller, ref)
