"""Idempotency keys: a write that is sent twice is made once."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

from django.utils import timezone

from afterchat.catalog import Operation
from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Invalid
from afterchat.ops.core.access import rights
from afterchat.schemas.base import WITH_PARTS, Args, Out
from afterchat.store import hashing
from afterchat.store.ledger import writing
from afterchat.store.models import Receipt
from afterchat.store.prepared import Prepared

KEPT_FOR = timedelta(hours=24)
# Old receipts are deleted with one new one in so many.
_TIDIED_EVERY = 50
_with_key = Prepared(lambda actor, key: Receipt.objects.filter(actor=actor, key=key))
_unwritten: ContextVar[Receipt | None] = ContextVar("receipt", default=None)
R = TypeVar("R", bound=Out)


def once(caller: Caller, key: str, operation: Operation, function: Callable[[Caller, Any], Out], args: Args) -> Out:
    if len(key) > 255 or not key.isprintable():
        raise Invalid("An Idempotency-Key is at most 255 printable characters. Use a UUID.")
    # A time such as "1h" is another moment at each try.
    asked = None if args.is_secret else args.model_dump(mode="json", exclude={"since", "expires", "not_before"})
    digest = hashing.digest(key, [operation.name, asked])
    new = Receipt(actor=caller.actor, key=key, request_digest=digest)
    early = None
    if operation.takes_long and not _earlier(new):
        # If this process dies before the receipt, the retry finds its work done, and adds nothing.
        early = _with_receipt_at_hand(new, lambda: function(caller, args))
        if new.pk:
            return early
    # Any other receipt commits with the write, so that there is never one without the other.
    with writing(caller):
        if receipt := _earlier(new):
            rights(caller)
            return _again(receipt, digest, operation)
        result = early or function(caller, args)
        _write(new, None if args.is_secret else result)
        return result


def kept(result: R) -> R:
    """Write the call's receipt in this transaction. It is for a long operation that would refuse to be repeated."""
    if new := _unwritten.get():
        _write(new, result)
    return result


def is_first_refusal() -> bool:
    """Whether this call's refusal has yet to be logged. A refused call may be tried again, so it has no receipt."""
    if not (new := _unwritten.get()):
        return True
    key = hashing.digest(new.key, ["refused", new.request_digest])
    mark = Receipt(actor=new.actor, key=key, request_digest=new.request_digest)
    if _earlier(mark):
        return False
    _write(mark, None)
    return True


def _with_receipt_at_hand(new: Receipt, run: Callable[[], Out]) -> Out:
    token = _unwritten.set(new)
    try:
        return run()
    finally:
        _unwritten.reset(token)


def _earlier(new: Receipt) -> Receipt | None:
    found = _with_key.first(new.actor, new.key)
    if found and found.created_at < timezone.now() - KEPT_FOR:
        found.delete()
        return None
    return found


def _write(new: Receipt, result: Out | None) -> None:
    new.created_at = timezone.now()
    new.answer = result.model_dump_json(context=WITH_PARTS) if result and not result.is_secret else ""
    new.save(force_insert=True)
    if not new.pk % _TIDIED_EVERY:
        Receipt.objects.filter(created_at__lt=new.created_at - KEPT_FOR).delete()


def _again(receipt: Receipt, digest: str, operation: Operation) -> Out:
    if not receipt.request_digest:
        raise Conflict("This Idempotency-Key's request was carried out, and what it wrote has since been purged.")
    if receipt.request_digest != digest:
        raise Conflict("This Idempotency-Key was used for a different request. Send a new key for each new request.")
    if not receipt.answer:
        raise Conflict("That request was carried out, but a secret is never kept. If you lost one, ask for a new one.")
    return operation.result.model_validate_json(receipt.answer)
