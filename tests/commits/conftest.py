import pytest

from afterchat.domain import limits
from afterchat.local import checkouts, commit_sync
from tests.support.cast import Actor
from tests.support.processes import repository
from tests.support.work import InCheckout


@pytest.fixture
def shop(owner, tmp_path):
    folder = repository(tmp_path / "shop")
    with checkouts.identified(folder) as checkout:
        Actor("owner", checkout=checkout).bind_project(key="SHOP")
    return folder


@pytest.fixture
def here(owner, shop):
    return InCheckout(owner, shop)


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """On a busy machine too, a search reads all of a short history."""
    monkeypatch.setattr(commit_sync, "PATIENCE_S", 60)
    monkeypatch.setattr(commit_sync, "_GIT_S", 60)


@pytest.fixture
def five_at_a_time(monkeypatch, unhurried):
    """Each search reads one batch, of five commits."""
    # The schema takes its own limit from this when it is first imported.
    import afterchat.schemas.commits  # noqa: F401

    monkeypatch.setattr(limits, "COMMIT_BATCH", 5)
    monkeypatch.setattr(commit_sync, "PATIENCE_S", 0)
