import pytest

from tests.support.runners import Laptop


@pytest.fixture
def builder(owner):
    return owner.new_agent("builder", write="SHOP", exec=True)


@pytest.fixture
def laptop(store):
    return Laptop(store / "laptop")
