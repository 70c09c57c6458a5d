from typing import Literal

from pydantic import Field

from afterchat.schemas.base import Args, Out


class Diagnose(Args):
    full: bool = Field(False, description="Read all of a large store too: every page, event and file.")


class Finding(Out):
    name: str
    result: Literal["pass", "warn", "fail"]
    detail: str
    fix: str | None = None


class Diagnosis(Out):
    healthy: bool
    findings: list[Finding]
    steps: list[str] = []
