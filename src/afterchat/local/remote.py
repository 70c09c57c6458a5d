"""A store that is reached over HTTP, with the same methods as the gateway to a local one."""

import json
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx2
from pydantic import ValidationError

from afterchat import __version__, catalog, errors
from afterchat.content.web_client import client_for
from afterchat.domain import limits, times
from afterchat.domain.caller import Caller
from afterchat.domain.uploads import Download, Upload
from afterchat.errors import AfterchatError, Refused, Unauthorized, Unavailable
from afterchat.schemas.base import Out
from afterchat.schemas.files import file_name
from afterchat.schemas.records import Saved
from afterchat.schemas.remote import PARTS_HEADER, PATH, Envelope, Source

_CONNECT_S = 5
_ANSWER_S = limits.CALL_S + 5
_RETRY_WAITS_S = (0.2, 1.0)
_GATEWAY_FAULTS = (502, 503, 504)


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        if not (token and token.isascii() and token.isprintable()):
            raise Unauthorized(
                "AFTERCHAT_URL is set, so AFTERCHAT_TOKEN must hold a token. On the server's machine, "
                "`afterchat agent add NAME --write KEY` prints an agent's, and `afterchat user token` a person's."
            )
        headers = {"Authorization": f"Bearer {token}", "User-Agent": f"afterchat/{__version__}", PARTS_HEADER: "1"}
        try:
            self.http = client_for(url, headers)
        except (httpx2.InvalidURL, OSError, ValueError, ImportError) as error:
            raise Unavailable(f"AFTERCHAT_URL, or a proxy or certificate setting, cannot be used: {error}") from None

    def call(self, caller: Caller, name: str, arguments: object, *, idempotency_key: str | None = None) -> Out:
        result_type = catalog.find(name).result
        body = _envelope(caller, arguments)
        # The key makes it safe to send again what may have arrived.
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        for wait in _RETRY_WAITS_S:
            with suppress(_Dropped), self._posted(name, body, headers) as response:
                return self._read(result_type, response)
            time.sleep(wait)
        with self._posted(name, body, headers) as response:
            return self._read(result_type, response)

    def upload(self, caller: Caller, arguments: object, upload: Upload) -> Out:
        upload = replace(upload, name=file_name(upload.name))
        source = Source(**{name: getattr(upload, name) for name in Source.model_fields})
        with self._posted("upload", chain([_envelope(caller, arguments, source)], upload.pieces)) as response:
            return self._read(Saved, response)

    @contextmanager
    def download(self, caller: Caller, ref: str) -> Iterator[Download]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "download")
            with self._posted("download", _envelope(caller, {"ref": ref})) as response:
                try:
                    with path.open("wb") as file:
                        file.writelines(response.iter_bytes())
                except OSError as error:
                    raise Refused(f"It cannot be kept in {folder}: {error.strerror}. Make room there.") from None
            headers = response.headers
            name = file_name(unquote(headers.get("Afterchat-Name", ""))) or "file"
            yield Download(path, name, headers.get("Content-Type", ""), headers.get("ETag", ""))

    @contextmanager
    def _posted(
        self, name: str, body: bytes | Iterable[bytes], headers: dict[str, str] | None = None
    ) -> Iterator[httpx2.Response]:
        operation = catalog.OPERATIONS.get(name)
        has_no_deadline = name == "upload" or (operation and operation.has_no_deadline)
        timeout = httpx2.Timeout(_ANSWER_S, connect=_CONNECT_S, read=None if has_no_deadline else _ANSWER_S)
        url = self.url + PATH + name
        try:
            with self.http.stream("POST", url, content=body, headers=headers, timeout=timeout) as answer:
                if answer.status_code != 200:
                    raise self._failure(answer)
                yield answer
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, UnicodeError) as error:
            why = str(error).partition("] ")[2] or str(error) or "it does not answer"
            advice = "Check that it is running, and AFTERCHAT_URL."
            if "not permitted" in why:
                advice = "In an AI client's sandbox, use Afterchat's MCP tools, which run outside it."
            if "certificate" in why:
                advice = "For a private certificate, name its file in SSL_CERT_FILE."
            raise Unavailable(f"Afterchat at {self.url} cannot be reached: {why}. {advice}") from None
        except httpx2.TimeoutException:
            raise Unavailable(
                f"Afterchat at {self.url} did not answer in {_ANSWER_S} s. Look whether a write was made before "
                "you repeat it."
            ) from None
        except httpx2.HTTPError:
            raise _Dropped(
                f"The connection to Afterchat at {self.url} broke. Look whether a write was made before you repeat it."
            ) from None

    def _failure(self, response: httpx2.Response) -> AfterchatError:
        status = response.status_code
        with suppress(ValueError, KeyError, TypeError):
            return errors.from_json(json.loads(response.read()))
        if status in _GATEWAY_FAULTS:
            return _Dropped(f"Afterchat at {self.url} is down: its proxy answers {status}. Check that it is running.")
        if status == 413:
            return errors.TooLarge(f"That is more than {self.url} or its proxy takes in one request.")
        if response.has_redirect_location:
            target = response.headers["Location"].partition(PATH)[0][:200]
            return Unavailable(f"{self.url} redirects to {target}. If that is Afterchat, set AFTERCHAT_URL to it.")
        return Unavailable(f"{self.url} answers {status}, and not as Afterchat does. Check AFTERCHAT_URL.")

    def _read(self, result_type: type[Out], response: httpx2.Response) -> Out:
        try:
            return result_type.model_validate_json(response.read())
        except ValidationError:
            raise Unavailable(
                f"{self.url} does not answer as Afterchat {__version__} does. Check AFTERCHAT_URL, or upgrade."
            ) from None


class _Dropped(Unavailable):
    """A failure of the connection that is worth another try."""


def _envelope(caller: Caller, arguments: Any, source: Source | None = None) -> bytes:
    envelope = Envelope.model_construct(
        client=caller.client,
        agent=caller.actor if caller.is_agent and caller.actor else None,
        named_after_client=caller.writes_to_folder,
        consent=caller.consent if caller.consent in ("terminal", "as_owner") else None,
        allows_secrets=caller.allows_secrets,
        pid=caller.pid,
        checkout=caller.checkout,
        process=caller.process,
        evidence=caller.evidence,
        sightings=caller.sightings,
        code=caller.code,
        source=source,
    )
    if isinstance(arguments, dict):
        # "Yesterday" is the caller's, and not the server's.
        for name, read in (("since", times.moment), ("expires", times.deadline), ("not_before", times.ahead)):
            with suppress(ValueError):
                arguments = arguments | {name: read(arguments[name])} if arguments.get(name) else arguments
    whole = envelope.model_dump(mode="json") | {"arguments": arguments}
    return json.dumps(whole, default=_plain).encode() + b"\n"


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
