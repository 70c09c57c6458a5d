"""The dispatcher's loop in this process, where it starts no job."""

import time
from unittest.mock import Mock

import pytest

from afterchat.dispatch import loop
from afterchat.dispatch.orders import Orders
from afterchat.errors import Unavailable
from afterchat.harness.options import Options
from afterchat.schemas.dispatch import Selection


@pytest.fixture
def dispatcher(owner, tmp_path):
    def call(operation, **arguments):
        return getattr(owner, operation)(**arguments)

    selection = Selection(project="SHOP", ready=True, takes_unassigned=True)
    orders = Orders(selection, {"": "true"}, Options(), None, None, jobs=1, once=False, lands=False)
    night = owner.start_night(**selection.model_dump(), key="1" * 32)
    return loop.Dispatcher(Mock(top=tmp_path, call=call, peek=call), orders, tmp_path, night, [])


def test_a_server_that_is_away_at_a_limits_reset_is_waited_for_without_spinning(dispatcher, monkeypatch):
    monkeypatch.setattr(loop, "_LOOK_S", 0.3)
    dispatcher.orders.once = True
    dispatcher.next_reset = time.time()
    back_at, peek, refused = time.time() + 0.2, dispatcher.desk.peek, []

    def while_away(operation, **arguments):
        if time.time() < back_at:
            refused.append(operation)
            raise Unavailable("The server is away.")
        return peek(operation, **arguments)

    dispatcher.desk.peek = while_away
    assert dispatcher.work() == "finished"
    assert len(refused) == 1


def test_a_task_that_is_deleted_as_it_is_taken_does_not_end_the_night(dispatcher, owner):
    task, call = owner.task(), dispatcher.desk.call

    def deleting(operation, **arguments):
        if operation == "get_groundwork":
            owner.update_task(ref=task, deleted=True)
        return call(operation, **arguments)

    dispatcher.desk.call = deleting
    dispatcher.orders.once = True
    assert dispatcher.work() == "finished"


def test_a_dispatcher_with_nothing_to_do_says_once_that_it_waits(dispatcher, owner):
    for _ in range(2):
        dispatcher._pass()
    assert owner.kinds().count("dispatch_idle") == 1
