import pytest

from tests.support.workspaces import IMAGE, Shell, hosting


@pytest.fixture
def builder(owner):
    owner.configure_workspaces(native=True, image=IMAGE)
    return owner.new_agent("builder", write="SHOP", exec=True)


@pytest.fixture
def server(builder):
    with hosting() as server:
        yield server


@pytest.fixture
def shell(builder, server):
    """A native one, which every machine has."""
    return Shell(builder, executor="native")
