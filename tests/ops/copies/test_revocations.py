"""After a backup, a revocation and a restore, what was revoked stays so."""

import secrets
import shutil

import pytest
from django.contrib.auth import authenticate

from afterchat.errors import Dismissed, Unauthorized
from afterchat.ops import gateway
from afterchat.ops.actors import identity
from afterchat.ops.workspaces import enrolment, presence
from afterchat.schemas.runners import Enrol
from afterchat.store.models import Credential, Token, Workspace
from tests.support.cast import Actor
from tests.support.copies import another_store, command, damage, take_daily
from tests.support.processes import afterchat, afterchat_json, serving
from tests.support.signing_in import App, bearer_status, browser
from tests.support.workspaces import pretended_runner

PASSWORD = "correct horse battery"


def works(token):
    try:
        return bool(gateway.holder_with_bearer(f"Bearer {token}"))
    except Unauthorized:
        return False


def agent(owner, name):
    return next(one for one in owner.list_agents().agents if one.name == name)


def enrolled(owner, name):
    token = secrets.token_hex()
    enrolment.enroll(Enrol(token=owner.enroll_runner(name=name).token, digest=Token.digest_of(token)))
    return token


def is_heard(runner):
    try:
        presence.require_latest(presence.calling_with(runner, ""), is_new=True)
    except (Dismissed, Unauthorized):
        return False
    return True


def forget_rights(store):
    for file in store.glob("rights-*.json"):
        file.unlink()


def delete(store):
    gateway.let_go()
    (store / "afterchat.db").unlink()


@pytest.fixture
def back_up(tmp_path):
    """It returns the function that restores that backup."""

    def make():
        file = tmp_path / f"{secrets.token_hex(4)}.zip"
        command("backup", file)
        return lambda *options: command("restore", file, "--as-owner", *options)

    return make


@pytest.mark.parametrize(
    "mishap",
    [
        # As with the revocations of an earlier version, or of another node.
        forget_rights,
        pytest.param(damage, marks=pytest.mark.sqlite),
        pytest.param(delete, marks=pytest.mark.sqlite),
    ],
)
def test_nothing_that_was_revoked_replaced_or_narrowed_works_again(owner, store, back_up, mishap):
    kept, revoked, replaced = (owner.new_agent(name, write="SHOP") for name in ("kept", "revoked", "replaced"))
    alice, bob = owner.new_person("alice", admin="SHOP", exec=True), owner.new_person("bob", writer="SHOP")
    bobs = bob.new_agent("bobs", write="SHOP")
    alice.set_password(password=PASSWORD)
    link = owner.sign_in_link(name="alice").link.rpartition("/")[2]
    for name in ("kept", "removed", "replaced"):
        owner.add_credential(name=name, env=name.upper(), secret=f"the {name} secret")
    runners = {name: enrolled(owner, name) for name in ("kept", "revoked", "replaced")}
    narrowed = owner.new_agent("narrowed", write="SHOP, FARM", exec=True, credentials="kept", runners="kept")
    owner.grant_agent(name="narrowed", dispatch=True)
    owner.configure_workspaces(native=True, open_port=[5432])
    with pretended_runner():
        workspace = owner.create_workspace(project="SHOP", credentials="removed").ref
    restore = back_up()

    owner.revoke_agent(name="revoked"), owner.issue_token(name="replaced"), owner.revoke_token(name="alice")
    owner.revoke_agent(name="narrowed", write="FARM", exec=True, read_all=True, credentials="kept", runners="kept")
    owner.revoke_agent(name="narrowed", dispatch=True)
    owner.revoke_user(name="bob"), owner.grant_user(name="alice", reader="SHOP")
    alice.set_password(password=f"another {PASSWORD}")
    owner.remove_credential(name="removed"), owner.update_credential(name="replaced", secret="a later secret")
    owner.update_credential(name="kept", description="The same secret, sealed again")
    owner.revoke_runner(name="revoked"), enrolled(owner, "replaced")
    owner.configure_workspaces(native=False, close_port=[5432])
    owner.revoke_agent(name=gateway.agent_for_client("latecomer"))
    mishap(store)
    said = restore()

    assert "the token of replaced" in said and "the password of alice" in said
    assert [works(one.token) for one in (kept, narrowed)] == [True, True]
    assert [works(one.token) for one in (revoked, replaced, alice, bob, bobs)] == [False] * 5
    for name in ("revoked", "bob", "bobs", gateway.agent_for_client("latecomer")):
        assert "is revoked" in Actor(name).refused("briefing")
    left = agent(owner, "narrowed")
    assert (left.write, left.reads_all, left.exec, left.credentials, left.runners) == (["SHOP"], False, False, [], [])
    assert not left.dispatch
    assert alice.list_users().users[0].roles == {"SHOP": "reader"}
    assert not authenticate(name="alice", password=PASSWORD) and not identity.redeem(link)
    assert [one.name for one in Credential.objects.exclude(sealed="")] == ["kept"]
    assert [name for name, token in runners.items() if is_heard(token)] == ["kept"]
    assert (owner.configure_workspaces().native, owner.configure_workspaces().host_ports) == (False, [])
    assert "removed" not in [one["name"] for row in Workspace.objects.exclude(sealed="") for one in row.bound], (
        workspace
    )


@pytest.mark.parametrize("mishap", [forget_rights, pytest.param(damage, marks=pytest.mark.sqlite)])
def test_nor_does_a_session_or_an_apps_token(owner, store, back_up, mishap):
    with serving("--no-runner") as server, browser(server, owner) as stays, browser(server, owner) as leaves:
        apps = {name: App(server, client_name=name) for name in ("kept", "refreshed", "revoked")}
        tokens = {name: app.connect(stays, {"name": name}) for name, app in apps.items()}
        cookies = [dict(one.cookies) for one in (stays, leaves)]
        restore = back_up()
        leaves.submit("/sign-out")
        apps["refreshed"].refresh(tokens["refreshed"]), owner.revoke_token(name="revoked")
        port = server.url.rpartition(":")[2]
    mishap(store)
    assert "must be connected again" in restore()

    is_known = mishap is not damage
    with serving("--no-runner", "--port", port) as server:
        for sent, is_signed_in in zip(cookies, (is_known, False), strict=True):
            with browser(server, cookies=sent) as visitor:
                assert (visitor.get("/settings/agents").status_code == 200) == is_signed_in
        for name, app in apps.items():
            stands = is_known and name == "kept"
            assert (bearer_status(server, tokens[name]["access_token"]) == 200) == stands
            assert ("access_token" in app.refresh(tokens[name])) == stands


def test_a_revocation_outlasts_several_restores_and_a_later_copy_loses_nothing(owner, back_up):
    restore_first = back_up()
    revoked, kept = owner.new_agent("revoked", write="SHOP"), owner.new_agent("kept", write="SHOP")
    restore_second = back_up()
    owner.revoke_agent(name="revoked")
    restore_first(), owner.new_agent("another", write="SHOP"), restore_second()
    assert (works(revoked.token), works(kept.token)) == (False, True)

    again = owner.new_agent("revoked", write="FARM")
    back_up()()
    assert (works(revoked.token), works(again.token), agent(owner, "revoked").write) == (False, True, ["FARM"])


@pytest.mark.sqlite
def test_an_agent_that_went_from_all_projects_to_a_list_keeps_that_list(owner, codex, back_up):
    restore = back_up()
    owner.revoke_agent(name="codex", read_all=True), owner.grant_agent(name="codex", read="FARM")
    restore()
    assert (agent(owner, "codex").reads_all, agent(owner, "codex").read) == (False, ["FARM", "SHOP"])


@pytest.mark.sqlite
def test_a_damaged_store_of_which_nothing_is_known_lets_nobody_but_the_owner_in(owner, codex, store, back_up):
    owner.configure_workspaces(native=True, executor="native", open_port=[5432], network=False)
    restore = back_up()
    damage(store), forget_rights(store)
    assert "Nothing here says what was revoked" in restore()
    assert not works(codex.token) and owner.note()
    left = owner.configure_workspaces()
    assert (left.native, left.host_ports, left.network) == (False, [], False)


def test_with_no_store_to_compare_with_it_keeps_rights_says_so_and_can_revoke_all(
    owner, codex, stores, tmp_path, back_up
):
    restore = back_up()
    with another_store(stores, tmp_path / "new"):
        assert "--revoke-all" in restore() and works(codex.token)
        restore("--revoke-all")
        assert not works(codex.token) and owner.note()


@pytest.mark.sqlite
def test_the_folder_of_backups_alone_knows_what_was_revoked(owner, codex, store, stores, tmp_path):
    backup = take_daily()
    owner.revoke_agent(name="codex")
    saved = shutil.copytree(store / "backups", tmp_path / "saved")
    with another_store(stores, tmp_path / "new"):
        command("restore", saved / backup.name)
        assert not works(codex.token)


@pytest.mark.postgres
def test_a_move_to_postgresql_keeps_the_tokens_but_for_one_revoked_on_the_way(store, tmp_path):
    on_sqlite = {"AFTERCHAT_DATABASE_URL": ""}
    kept, revoked = (afterchat_json("agent", "add", name, "--as-owner", env=on_sqlite) for name in ("kept", "revoked"))
    afterchat("backup", tmp_path / "store.zip", env=on_sqlite)
    afterchat("agent", "revoke", "revoked", "--as-owner", env=on_sqlite)
    command("restore", tmp_path / "store.zip")
    assert (works(kept["token"]), works(revoked["token"])) == (True, False)
