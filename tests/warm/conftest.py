import pytest

from tests.support.processes import afterchat, repository


@pytest.fixture(autouse=True)
def warm(monkeypatch, tmp_path):
    monkeypatch.setenv("AFTERCHAT_WARM", "on")


@pytest.fixture
def shop(owner, tmp_path, monkeypatch):
    """A checkout of SHOP, which is the current folder."""
    top = repository(tmp_path / "shop")
    monkeypatch.chdir(top)
    afterchat("init", "SHOP", "--as-owner", env={"AFTERCHAT_WARM": "off"})
    return top
