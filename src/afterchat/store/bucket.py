"""The files' bytes in an S3-compatible store."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from django.core.files import File as Content
from django.core.files.base import ContentFile
from django.db.models import QuerySet

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.store.models import File, Setting

SETTING, CLAIM = "bucket", "bucket_claim"
_MARKER = "afterchat-store"
_PIECE_BYTES = 1024**2
# For each of three attempts. The shorter is for when other writers, or a balancer, wait too.
_WAIT_S, _SHORT_WAIT_S = 15, 2


@cache
def _storage(named: str, wait_s: int) -> Any:
    from botocore.config import Config
    from storages.backends.s3 import S3Storage

    # Some compatible servers refuse the checksums that AWS's own library adds. We check SHA-256 ourselves.
    checks = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")
    patience = Config(connect_timeout=3, read_timeout=wait_s, retries={"mode": "standard", "max_attempts": 2}, **checks)
    name, _, prefix = named.partition("/")
    # AWS's other tools and its containers use the second name, which boto3 does not read.
    region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None
    return S3Storage(bucket_name=name, location=prefix, client_config=patience, region_name=region)


@contextmanager
def _using(*, in_a_hurry: bool = False) -> Iterator[Any]:
    try:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise Unavailable("AFTERCHAT_BUCKET needs more packages. Install Afterchat as `afterchat[s3]`.") from None
    try:
        yield _storage(config.bucket(), _SHORT_WAIT_S if in_a_hurry else _WAIT_S)
    except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
        raise Unavailable(
            f"The bucket cannot be used: {str(error).rstrip('.')}. Check it, AFTERCHAT_BUCKET and the AWS_ settings, "
            "then try again."
        ) from None


def _recorded() -> object:
    return Setting.objects.filter(name=SETTING).values_list("value", flat=True).first()


def is_the_stores_own() -> bool:
    return (_recorded() or "") == config.bucket()


def require_the_stores_own() -> None:
    """Refuse any other place for bytes than the store's, where no other process could read them."""
    if _recorded() is None and config.bucket() and not File.objects.exists():
        _claim()
    if not is_the_stores_own():
        raise Unavailable(advice())


def advice() -> str:
    recorded = _recorded()
    where, how = (f"s3://{recorded}", "Name that in") if recorded else ("the data folder", "Unset")
    return (
        f"This store keeps its files in {where}. {how} AFTERCHAT_BUCKET. To move them, run `afterchat backup` with "
        "the old setting, and `afterchat restore` into a new database with the new."
    )


def _claim() -> None:
    """Mark the bucket as this store's. A store deletes unused bytes, so even a copy of it must not share a place."""
    check(may_make=True)
    ours = Setting.objects.get_or_create(name=CLAIM, defaults={"value": uuid.uuid4().hex})[0].value
    marked = ""
    with suppress(FileNotFoundError):
        marked = b"".join(pieces(_MARKER)).decode(errors="replace")
    if marked not in ("", ours):
        raise Unavailable(
            f"Another database keeps its files in s3://{config.bucket()}. Give this one a prefix of its own in "
            f"AFTERCHAT_BUCKET. If the other is gone for good, delete the object {_MARKER} there."
        )
    with _using() as storage:
        storage.save(_MARKER, ContentFile(ours.encode()))
    # Only now, so that a slip in the settings can be mended.
    Setting.objects.get_or_create(name=SETTING, defaults={"value": config.bucket()})


def settings() -> "QuerySet[Setting]":
    """The bucket's settings. They are this database's own, whatever is restored into it."""
    return Setting.objects.filter(name__in=(SETTING, CLAIM))


def check(*, may_make: bool = False) -> None:
    with _using(in_a_hurry=not may_make) as storage:
        client = storage.bucket.meta.client
        try:
            client.head_bucket(Bucket=storage.bucket_name)
        except client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] != "404" or not may_make:
                raise
            _make(client, storage.bucket_name)


def _make(client: Any, name: str) -> None:
    region = client.meta.region_name
    # S3 wants every region named but its first, whose name it refuses.
    is_first = region in (None, "us-east-1", "aws-global")
    where = {} if is_first else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    with suppress(client.exceptions.BucketAlreadyOwnedByYou):  # Another node was quicker.
        client.create_bucket(Bucket=name, **where)


def put(name: str, path: Path) -> None:
    with _using() as storage, path.open("rb") as file:
        storage.save(name, Content(file))


def size(name: str) -> int | None:
    with _using() as storage:
        try:
            return int(storage.size(name))
        except FileNotFoundError:
            return None


def pieces(name: str, *, in_a_hurry: bool = False) -> Iterator[bytes]:
    """Read an object as it comes. The storage's own `open` would first copy it all to a temporary file."""
    with _using(in_a_hurry=in_a_hurry) as storage:
        try:
            body = storage.bucket.Object(f"{storage.location}/{name}".lstrip("/")).get()["Body"]
        except storage.bucket.meta.client.exceptions.NoSuchKey:
            raise FileNotFoundError(name) from None
        with body:
            yield from body.iter_chunks(_PIECE_BYTES)


def delete(name: str) -> None:
    with _using() as storage:
        storage.delete(name)
