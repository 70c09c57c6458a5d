import pytest

from tests.support.night import Night


@pytest.fixture
def night(owner, tmp_path):
    return Night(owner, tmp_path)
