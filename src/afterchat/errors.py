"""Failures that a caller can act on. Each message says what was wrong and what to do."""


class AfterchatError(Exception):
    code = "refused"
    http_status = 400
    http_headers: dict[str, str] = {}
    exit_code = 1

    def as_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}


class Refused(AfterchatError):
    """The request is well formed, but the state of the store does not allow it."""


class Invalid(AfterchatError):
    """The arguments are wrong whatever the store holds."""

    code = "invalid"
    exit_code = 2


class Unauthorized(AfterchatError):
    code = "unauthorized"
    http_status = 401
    http_headers = {"WWW-Authenticate": "Bearer"}


class Forbidden(AfterchatError):
    code = "forbidden"
    http_status = 403


class NeedsConsent(Forbidden):
    """A person may do it, once they have shown that they mean it."""

    def __init__(self, deed: str) -> None:
        super().__init__(f"Only a person may {deed}. Run it at a terminal, or pass --as-owner, which is logged.")
        self.deed = deed


class NotFound(AfterchatError):
    """Also the answer for what exists but may not be read."""

    code = "not_found"
    http_status = 404


class Conflict(AfterchatError):
    code = "conflict"
    http_status = 409


class TooLarge(AfterchatError):
    code = "too_large"
    http_status = 413


class Unavailable(AfterchatError):
    """The store cannot be used just now, through no fault of the request."""

    code = "unavailable"
    http_status = 503
