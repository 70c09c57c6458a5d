import pytest

from tests.support.inbox import Inbox, running


@pytest.fixture
def inbox():
    with running(Inbox()) as server:
        yield server
        server.may_answer.set()
