from typing import Literal

from afterchat.schemas.base import Args, Out


class Diagnose(Args):
    pass


class Finding(Out):
    name: str
    result: Literal["pass", "warn", "fail"]
    detail: str
    fix: str | None = None


class Diagnosis(Out):
    healthy: bool
    findings: list[Finding]
    steps: list[str] = []
