"""A job's way to a local store. What needs the search model goes to the warm process, so that no job loads its own."""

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
class SharedModel:
    store: Store

    def call(self, caller: Caller, name: str, arguments: object, *, idempotency_key: str | None = None) -> Out:
        if name not in ("start_work", "get_runbook", "create_note"):
            return self.store.call(caller, name, arguments, idempotency_key=idempotency_key)
        answer = _call(caller, name, arguments, idempotency_key or os.urandom(16).hex())
        return catalog.find(name).result.model_validate_json(answer)

    def upload(self, caller: Caller, arguments: object, upload: Upload) -> Out:
        return self.store.upload(caller, arguments, upload)

    def download(self, caller: Caller, ref: str) -> AbstractContextManager[Download]:
        return self.store.download(caller, ref)
