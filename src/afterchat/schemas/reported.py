"""Git's facts as a client says them over HTTP. They are stored, and marked as that. They never satisfy a check."""

from typing import Annotated

from pydantic import Field, ValidationError

from afterchat.domain.caller import Checkout, GitFacts
from afterchat.domain.refs import OBJECT_ID
from afterchat.errors import Invalid
from afterchat.schemas.base import Args

HEADER = "Afterchat-Git"
_Name = Annotated[str, Field(max_length=1000)]


class _Reported(Args):
    branch: _Name | None = None
    head: Annotated[str, Field(pattern=f"^{OBJECT_ID}$")] | None = None
    changed: list[_Name] = []


def checkout(header: str | None) -> Checkout | None:
    if not header:
        return None
    try:
        said = _Reported.model_validate_json(header)
    except ValidationError:
        shape = '{"branch": "main", "head": "a whole commit id", "changed": ["a.py"]}'
        raise Invalid(f"The {HEADER} header must be JSON such as {shape}.") from None
    facts = GitFacts(said.branch, said.head, tuple(said.changed[:100]), len(said.changed))
    return Checkout((), facts=facts, is_reported=True)
