"""A new user's first chat, in the real clients. Only scripts/test-clients runs these."""

from types import SimpleNamespace

from tests.clients.test_real_clients import NAMES, approve_in_codex, chat
from tests.support.old_repository import old_repository
from tests.support.processes import afterchat


def test_after_init_the_first_prompt_gets_the_old_decision(unmade_store, tmp_path):
    desk = SimpleNamespace(home=tmp_path / "user", shop=old_repository(tmp_path / "shop"))
    desk.home.mkdir()
    afterchat("init", "--yes", cwd=desk.shop, env={"HOME": str(desk.home)})
    approve_in_codex(desk)
    for name in NAMES:
        requests = chat(desk, name, tmp_path, prompt="Why did we choose PostgreSQL?")
        assert "Carts are rows in a table" in requests[0], name
