"""Failures that a caller can act on. Each message says what was wrong and what to do."""

from typing import Any

from afterchat import messages


class AfterchatError(Exception):
    code = "refused"
    http_status = 400
    http_headers: dict[str, str] = {}
    exit_code = 1

    def as_json(self) -> dict[str, dict[str, Any]]:
        return {"error": {"code": self.code, "message": str(self)}}


class Refused(AfterchatError):
    """The request is well formed, but the state of the store does not allow it."""


class NeedsReason(Refused):
    """The request would be carried out if a reason were given."""


class TasksRefused(Refused):
    """Some of several tasks cannot be changed, so none was. `claimed` are those of `refs` that only a claim holds."""

    def __init__(self, message: str, *, refs: list[str], claimed: list[str]) -> None:
        super().__init__(message)
        self.refs = refs
        self.claimed = claimed


class SecretFound(Refused):
    """A text holds what looks like a token or a private key. A person may say that it is none."""

    code = "secret_found"


class Invalid(AfterchatError):
    """The arguments are wrong whatever the store holds."""

    code = "invalid"
    exit_code = 2


class BadArgument(Invalid, ValueError):
    """One argument is missing, or has a value that it cannot take. pydantic collects it, as any `ValueError`."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class UnknownArgument(BadArgument):
    pass


class UnknownTool(Invalid):
    pass


class Unauthorized(AfterchatError):
    code = "unauthorized"
    http_status = 401
    http_headers = {"WWW-Authenticate": "Bearer"}


class Forbidden(AfterchatError):
    code = "forbidden"
    http_status = 403


class NeedsConsent(Forbidden):
    """A person may do it, once they have shown that they mean it."""

    # Whether a person at a terminal is asked, or is taken to mean it.
    is_asked_for = True

    def __init__(self, deed: str) -> None:
        super().__init__(
            f"Only a person may {deed}. If you are one, run it at a terminal, or pass --as-owner, which is logged. "
            "If you are a model, do not add that flag yourself: ask your person to run the command."
        )
        self.deed = deed

    def as_json(self) -> dict[str, dict[str, Any]]:
        return {"error": super().as_json()["error"] | {"deed": self.deed}}


class NotFound(AfterchatError):
    """No such thing exists, or the caller may not read it."""

    code = "not_found"
    http_status = 404


class Conflict(AfterchatError):
    code = "conflict"
    http_status = 409


class Pending(AfterchatError):
    """The work outlasts one call, and goes on. The same call again gets the result."""

    code = "pending"
    http_status = 409


class Offline(AfterchatError):
    """The runner is not there. A laptop that sleeps is no fault of the server's."""

    code = "offline"
    http_status = 409


class Dismissed(AfterchatError):
    """A runner is to stop: it is `revoked`, `replaced` by another process, or of another `version`."""

    code = "dismissed"
    http_status = 409

    def __init__(self, why: str, message: str) -> None:
        super().__init__(message)
        self.why = why

    def as_json(self) -> dict[str, dict[str, Any]]:
        return {"error": super().as_json()["error"] | {"why": self.why}}


class TooLarge(AfterchatError):
    code = "too_large"
    http_status = 413


class TooMany(AfterchatError):
    code = "too_many"
    http_status = 429

    def __init__(self, what: str, seconds: int) -> None:
        wait = f"{-(-seconds // 60)} minutes" if seconds > 90 else f"{seconds} seconds"
        super().__init__(f"Too many {what}. Try again in {wait}.")
        self.http_headers = {"Retry-After": str(seconds)}


class Unavailable(AfterchatError):
    """The store cannot be used just now, through no fault of the request."""

    code = "unavailable"
    http_status = 503
    http_headers = {"Retry-After": "1"}


class Fault(AfterchatError):
    code = "fault"
    http_status = 500

    def __init__(self) -> None:
        super().__init__("The request failed with an internal error in Afterchat. The server's log has the details.")


def from_json(answer: dict[str, dict[str, Any]]) -> AfterchatError:
    """Rebuild the error that a server has sent."""
    sent = answer["error"]
    if "deed" in sent:
        return NeedsConsent(sent["deed"])
    if sent["code"] == Dismissed.code:
        return Dismissed(sent["why"], sent["message"])
    kinds: list[type[AfterchatError]] = [*AfterchatError.__subclasses__(), SecretFound]
    kind = next((one for one in kinds if one.code == sent["code"]), Refused)
    error = kind.__new__(kind)
    error.args = (messages.from_json(sent["parts"]) if "parts" in sent else sent["message"],)
    return error
