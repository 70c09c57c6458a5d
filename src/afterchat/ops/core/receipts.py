"""Idempotency keys: a write that is sent twice is made once."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.utils import timezone

from afterchat.catalog import Operation
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Invalid
from afterchat.ops.core.access import rights
from afterchat.schemas.base import WITH_PARTS, Args, Out
from afterchat.store import hashing
from afterchat.store.ledger import writing
from afterchat.store.models import Receipt

KEPT_FOR = timedelta(hours=24)


def once(caller: Caller, key: str, operation: Operation, function: Callable[[Caller, Any], Out], args: Args) -> Out:
    if len(key) > 255 or not key.isprintable():
        raise Invalid("An Idempotency-Key is at most 255 printable characters. Use a UUID.")
    # A time such as "1h" is another moment at each try.
    asked = None if args.is_secret else args.model_dump(mode="json", exclude={"since", "expires"})
    digest = hashing.digest(key, [operation.name, asked])
    earlier = Receipt.objects.filter(actor=caller.actor, key=key)
    early = None
    if operation.takes_long and not earlier.filter(created_at__gte=timezone.now() - KEPT_FOR).exists():
        # If this process dies before the receipt, the retry finds its work done, and adds nothing.
        early = function(caller, args)
    # Any other receipt commits with the write, so that there is never one without the other.
    with writing(caller) as write:
        rights(caller)
        Receipt.objects.filter(created_at__lt=write.now - KEPT_FOR).delete()
        if receipt := earlier.first():
            return _again(receipt, digest, operation)
        result = early or function(caller, args)
        answer = "" if args.is_secret or result.is_secret else result.model_dump_json(context=WITH_PARTS)
        Receipt.objects.create(actor=caller.actor, key=key, request_digest=digest, created_at=write.now, answer=answer)
        return result


def _again(receipt: Receipt, digest: str, operation: Operation) -> Out:
    if not receipt.request_digest:
        raise Conflict("This Idempotency-Key's request was carried out, and what it wrote has since been purged.")
    if receipt.request_digest != digest:
        raise Conflict("This Idempotency-Key was used for a different request. Send a new key for each new request.")
    if not receipt.answer:
        raise Conflict("That request was carried out, but a secret is never kept. If you lost one, ask for a new one.")
    return operation.result.model_validate_json(receipt.answer)
