import os
from pathlib import Path

import pytest

from tests.support.processes import COMMAND, repository


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A person's own folder, with the repository ~/code/shop."""
    repository(tmp_path / "person/code/shop")
    (settings := tmp_path / "person/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("PATH", str(Path(COMMAND[0]).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "person"
