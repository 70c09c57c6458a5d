"""A credential that is taken from an agent leaves its live workspaces."""

import pytest

from tests.support.embeddings import eventually
from tests.support.workspaces import SECRET, Shell, files_with, hosting, processes_with, require, sleeper

FILED = SECRET.replace("pl4nted", "filed")
NEW = SECRET.replace("pl4nted", "a-much-newer")
WAYS = {
    "grant": lambda owner, name: owner.revoke_agent(name="builder", credentials=name),
    "disallow": lambda owner, name: owner.update_credential(name=name, disallow="builder"),
    "remove": lambda owner, name: owner.remove_credential(name=name),
}


@pytest.fixture
def credentials(owner, builder):
    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    owner.add_credential(name="netrc", file="~/.netrc", secret=FILED, allow="builder")
    return "token netrc"


@pytest.mark.parametrize(
    ("way", "executor"),
    [
        ("grant", "sandbox"),
        pytest.param("disallow", "container", marks=pytest.mark.sqlite),
        ("remove", "native"),
    ],
)
def test_it_leaves_the_processes_and_the_files_and_the_work_stays(
    way, executor, owner, builder, credentials, server, store
):
    shell = Shell(builder, executor=require(executor), credentials=credentials)
    shell(f"echo work $TOKEN >copy; (setsid {(escaped := sleeper())} >/dev/null 2>&1 &)")
    running = shell.start(sleeper())
    eventually(lambda: processes_with(escaped))
    WAYS[way](owner, "token")
    eventually(lambda: not processes_with(escaped))
    assert "credential" in builder.exec_control(ref=running).detail
    assert shell('echo "[$TOKEN]"; cat copy; wc -c <~/.netrc') == f"[]\nwork ***\n{len(FILED)}"
    assert [one.name for one in builder.read("WS-1").credentials] == ["netrc"]
    WAYS[way](owner, "netrc")
    eventually(lambda: not files_with(FILED, store))
    assert shell("ls ~/.netrc 2>/dev/null; cat copy") == "work ***"


def test_a_new_secret_replaces_the_old_which_stays_masked_after_a_restart(owner, builder, credentials):
    with hosting():
        shell = Shell(builder, executor="native", credentials=credentials)
        shell(f"echo $TOKEN >copy; {(lasting := sleeper())} &")
        assert not owner.update_credential(name="token", description="No secret changes").notices
        assert shell("true") == "" and processes_with(lasting)
        assert "reaches WS-1" in owner.update_credential(name="token", secret=NEW).notices[0]
        assert shell("echo ${#TOKEN} $TOKEN") == f"{len(NEW)} ***" and not processes_with(lasting)
    assert "is offline" in owner.remove_credential(name="netrc").notices[1]
    with hosting():
        assert shell("cat copy; ls ~/.netrc 2>/dev/null; echo ${#TOKEN}") == f"***\n{len(NEW)}"


@pytest.mark.sqlite
def test_another_agents_workspace_keeps_it(owner, builder, credentials, server):
    other = owner.new_agent("other", write="SHOP", exec=True, credentials="token")
    ours, theirs = (Shell(actor, executor="native", credentials="token") for actor in (builder, other))
    theirs(f"{(lasting := sleeper())} &")
    owner.revoke_agent(name="builder", credentials="token")
    assert (ours("echo ${#TOKEN}"), theirs("echo ${#TOKEN}")) == ("0", str(len(SECRET)))
    assert processes_with(lasting)


def test_a_revoked_persons_secret_leaves_and_the_work_is_kept(owner, builder, server, store):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    hers = ada.new_agent("hers", write="SHOP", exec=True)
    ada.add_credential(name="key", file="key", secret=SECRET, allow="hers")
    Shell(hers, executor="native", credentials="key")(f"echo work >file; cp key copy; {(lasting := sleeper())} &")
    owner.revoke_user(name="ada")
    eventually(lambda: not processes_with(lasting) and not files_with(SECRET, store))
    assert "masked as *** in copy" in owner.text("get", refs="SHOP-F1")
    assert owner.new_person("ada", writer="SHOP", exec=True).listed(type="workspace", status="all") == []
