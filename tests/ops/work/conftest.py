import pytest

from afterchat.local import checkouts
from tests.support.cast import Actor
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit


@pytest.fixture
def shop(owner, tmp_path):
    folder = repository(tmp_path / "shop")
    commit(folder, "src/cart.py")
    with checkouts.identified(folder) as checkout:
        Actor("owner", checkout=checkout).bind_project(key="SHOP")
    return folder


@pytest.fixture
def builder(codex, shop):
    return InCheckout(codex, shop)


@pytest.fixture
def claude(owner):
    return owner.new_agent("claude", write="SHOP")


@pytest.fixture
def in_worktree(shop, tmp_path):
    """Gives an agent in a new worktree, on a branch of that name."""

    def make(agent, branch, start="main"):
        git(shop, "worktree", "add", "-b", branch, tmp_path / branch, start)
        return InCheckout(agent, tmp_path / branch)

    return make
