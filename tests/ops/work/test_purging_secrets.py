"""`purge --secrets`, on what was stored without screening."""

import pytest

from afterchat.ops import gateway
from afterchat.store.models import Entry, File
from tests.support.processes import afterchat
from tests.support.tokens import GITHUB, unscreened
from tests.support.work import commit
from tests.support.workspaces import files_with, rows_with

PASSWORD = "Kp9-walrus"


@pytest.fixture
def tainted(owner, builder, shop):
    with unscreened():
        owner.update_project(key="SHOP", verify=f"TOKEN={GITHUB} PGPASSWORD={PASSWORD} true")
        builder.start_work(task=builder.task(context=f"Deploy with {GITHUB} tonight"))
        commit(shop, "src/cart.py", "new")
        builder.finish_work(outcome="completed", summary=f"Used {GITHUB} once")
        builder.update_task(ref="SHOP-1", comment=f"The password is {PASSWORD}")
        arguments = {"project": "SHOP", "title": "Keys", "body": f"First {GITHUB[:20]}"}
        gateway.call(owner.caller, "create_note", arguments, idempotency_key="one")
        owner.update_note(ref="SHOP-N1", body=f"First {GITHUB} last", if_revision=1)
        owner.update_note(ref="SHOP-N1", body="Nothing here", if_revision=2)
        File.objects.filter(record__ref=owner.file(f"+ echo {PASSWORD}")).update(source="command")
        owner.update_task(ref=owner.task(), status="dropped", reason=f"Leaked {GITHUB}")


def test_it_masks_texts_revisions_and_commands_and_the_ledger_stays_valid(owner, tainted, store):
    result = owner.purge(ref="all", secrets=True)
    assert {"SHOP", "SHOP-F1", "SHOP-1", "SHOP-2", "SHOP-N1"} <= set(result.masked)
    assert "erased: SHOP-F2." in "\n".join(result.notices)
    assert "Set the command again" in "\n".join(result.notices)
    for secret in (GITHUB[20:], GITHUB[20:].lower(), PASSWORD):
        assert rows_with(secret) == files_with(secret, store) == []
    assert owner.read("SHOP-1").context == "Deploy with *** tonight"
    assert owner.read("SHOP-N1", revision=2).body == "First *** last"
    assert "[done, verified]" in owner.text("get", refs="SHOP-1")
    assert owner.found("tonight") == ["SHOP-1"]
    assert owner.purge(ref="SHOP", secrets=True).masked == []


def test_it_excuses_no_other_change_to_a_text(owner, tainted):
    owner.purge(ref="SHOP", secrets=True)
    owner.damages_the_ledger = True
    Entry.objects.filter(text__contains="password").update(text="The password is safe")
    assert "not the text that was recorded" in str(owner.validate_ledger().fault)


def test_a_persons_file_is_named_and_left(owner):
    with unscreened():
        ref = owner.file(f"TOKEN={GITHUB}")
    assert ref in owner.purge(ref="SHOP", secrets=True).out_of_reach[0]
    assert owner.lines(ref) == [f"TOKEN={GITHUB}"]


def test_a_password_of_plain_words_is_masked_only_where_it_is_set(owner):
    with unscreened():
        owner.update_project(key="SHOP", verify="PGPASSWORD=shop_test make test")
        note = owner.note(body="Drop the database shop_test, with PGPASSWORD=shop_test")
    owner.purge(ref="SHOP", secrets=True)
    assert owner.read(note).body == "Drop the database shop_test, with PGPASSWORD=***"


def test_files_with_passwords_that_have_no_shape_are_named(owner):
    with unscreened():
        refs = [owner.file(f"DB_PASSWORD={PASSWORD}", ".env"), owner.file(f"+ psql postgres://a:{PASSWORD}@db/shop")]
        plain = owner.file("SORT_KEY=created_at", "plain.env")
    named = "".join(owner.purge(ref="SHOP", secrets=True).out_of_reach)
    assert [ref in named for ref in (*refs, plain)] == [True, True, False]


def test_only_an_admin_may_and_all_means_her_projects(owner, codex):
    with unscreened():
        owner.note(body=GITHUB)
        owner.note(body=GITHUB, project="FARM")
    ann = owner.new_person("ann", admin="FARM", writer="SHOP")
    assert "person" in codex.refused("purge", ref="SHOP", secrets=True)
    assert "admin" in ann.refused("purge", ref="SHOP", secrets=True)
    assert ann.purge(ref="all", secrets=True).masked == ["FARM-N1"]
    assert owner.read("SHOP-N1").body == GITHUB


@pytest.mark.sqlite
def test_from_the_command_line(owner, tainted):
    assert "--secrets" in afterchat("purge", "SHOP", "--as-owner", exits=2).stderr
    assert "Secrets are masked in SHOP, " in afterchat("purge", "SHOP", "--secrets", "--as-owner").stdout
