"""What a call has gathered for its write. The caller keeps it, in case the warm process dies before it has answered.

If the write was made, the same could not be gathered again: a task that is finished has no contract.
"""

from typing import Any

from afterchat.domain.caller import Caller
from afterchat.warm.sides import in_callers_process

_KEPT = 16
_by_key: dict[str, tuple[Caller, dict[str, Any]]] = {}


@in_callers_process
def keep(key: str, caller: Caller, arguments: dict[str, Any]) -> None:
    _by_key[key] = caller, arguments
    for old in list(_by_key)[:-_KEPT]:
        _by_key.pop(old, None)


@in_callers_process
def before(key: str) -> tuple[Caller, dict[str, Any]] | None:
    return _by_key.get(key)
