import logging

from django.db import InterfaceError, OperationalError

from afterchat.errors import AfterchatError
from afterchat.ops.core.faults import explained
from afterchat.store import db_errors, engine

logger = logging.getLogger(__name__)
_RECONNECT_S = 2


def rest_after(error: Exception, work: str, seconds: float) -> float:
    """Log a thread's fault, and say how long to pause. Calls report the same fault to someone who can act on it."""
    is_out_of_reach = isinstance(error, OperationalError | InterfaceError) and not engine.is_sqlite()
    error = explained(error) if db_errors.of(error) else error
    logger.warning("%s is paused: %s", work, error, exc_info=not (is_out_of_reach or isinstance(error, AfterchatError)))
    engine.disconnect()
    return _RECONNECT_S if is_out_of_reach else seconds
