import pytest

from afterchat.errors import Refused
from tests.support.tokens import ANTHROPIC, GITHUB
from tests.support.work import InCheckout, commit, write
from tests.support.workspaces import files_with, rows_with

SCRIPT = """set -x
. ./.env
. ../deploy-keys
: "$DEPLOY_TOKEN" "$DATABASE_URL" "$MAIL_PASSWORD"
cat ../key.txt
exit "$(cat status)"
"""
SECRETS = ("Zx81-otter", "Wq3-zebra", "Kp9-walrus", "Hn4-badger", ANTHROPIC[14:])


def test_what_a_traced_script_prints_is_masked_in_a_refusal_and_in_the_stored_log(
    owner, builder, shop, store, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "Zx81-otter")
    monkeypatch.setenv("DATABASE_URL", "postgres://shop:Wq3-zebra@db/shop")
    write(shop, ".env", "MAIL_PASSWORD='Kp9-walrus'\n")
    write(shop.parent, "deploy-keys", "export CDN_SECRET=Hn4-badger\n")
    write(shop.parent, "key.txt", f"{ANTHROPIC}\n")
    write(shop, ".gitignore", ".env\n")
    write(shop, "status", "1")
    commit(shop, "test.sh", SCRIPT)
    owner.update_project(key="SHOP", verify="sh test.sh")
    builder.started()

    with pytest.raises(Refused) as refused:
        builder.finish_work(outcome="completed", summary="Done")
    assert "postgres://shop:***@db/shop" in str(refused.value)
    commit(shop, "status", "0")
    builder.finish_work(outcome="completed", summary="Done")

    [event] = builder.history(event="task_finished").events
    assert "+ : *** postgres://shop:***@db/shop ***" in builder.lines(event.facts["output"])
    for secret in SECRETS:
        assert secret not in str(refused.value)
        assert rows_with(secret) == files_with(secret, store, shop / ".git") == []


def test_a_token_in_a_persons_own_verify_command_is_not_stored(owner, shop, store):
    person = InCheckout(owner, shop, more_verify=[f"TOKEN={GITHUB} PGPASSWORD=Kp9-walrus env"])
    ref = person.started()
    commit(shop, "src/cart.py", "new")
    assert "[pass] verify" in person.text("finish_work", outcome="completed", summary="Done")
    assert "TOKEN=***" in owner.text("history", ref=ref) + owner.text("get", refs="SHOP-F1")
    for secret in (GITHUB[4:], "Kp9-walrus"):
        assert rows_with(secret) == files_with(secret, store) == []
