import shutil

import pytest

from afterchat.errors import Invalid
from afterchat.local import checkouts
from tests.support.cast import Actor
from tests.support.processes import afterchat, git, repository

pytestmark = pytest.mark.usefixtures("owner")


def inside(folder, name="owner", **caller):
    return Actor(name, checkout=checkouts.of(folder, with_facts=True), **caller)


def init(folder, **arguments):
    with checkouts.identified(folder, afresh=arguments.get("rebind", False)) as checkout:
        consent = "terminal" if arguments.get("rebind") else None
        return Actor("owner", checkout=checkout, consent=consent).bind_project(**arguments)


def project_of(folder):
    project = inside(folder).briefing().project
    return project and project.ref


def clone(source, folder, origin=None):
    git(source, "clone", source, folder)
    if origin:
        git(folder, "remote", "set-url", "origin", origin)
    return folder


def test_a_repository_its_subfolder_and_its_worktree_share_a_project_and_a_namesake_does_not(tmp_path):
    shop, namesake = repository(tmp_path / "a" / "shop"), repository(tmp_path / "b" / "shop")
    init(shop, key="SHOP")
    (shop / "src").mkdir()
    git(shop, "worktree", "add", tmp_path / "worktree")
    written = [
        inside(folder).create_task(title=folder.name).ref for folder in (shop, shop / "src", tmp_path / "worktree")
    ]
    assert written == ["SHOP-1", "SHOP-2", "SHOP-3"]
    assert "No project for this folder" in inside(namesake).refused("create_task", title="Lost")
    assert "not bound to it" in inside(namesake).refused("bind_project", suggested_key="SHOP")
    assert init(namesake, key="FARM").outcome == "bound"
    assert (project_of(shop), project_of(namesake), project_of(tmp_path)) == ("SHOP", "FARM", None)


def test_clones_share_it_in_either_direction(tmp_path):
    original = repository(tmp_path / "original")
    first = clone(original, tmp_path / "first")
    init(first, key="SHOP")
    others = [original, clone(original, tmp_path / "sibling"), clone(first, tmp_path / "grandchild")]
    assert [project_of(folder) for folder in others] == ["SHOP"] * 3


def test_an_address_is_the_same_over_ssh_and_https_and_keeps_no_password(tmp_path):
    from afterchat.store.models import Binding

    template = repository(tmp_path / "template")
    init(clone(template, tmp_path / "one", "https://me:hunter2@example.com/Team/Shop.git/"), key="SHOP")
    for number, url in enumerate(["git@example.com:team/shop.git", "ssh://git@example.com:22/team/shop"]):
        assert project_of(clone(template, tmp_path / str(number), url)) == "SHOP"
    assert project_of(clone(template, tmp_path / "other", "git@example.com:team/farm.git")) is None
    assert "hunter2" not in str(list(Binding.objects.values()))


def test_a_repository_that_was_bound_while_empty_is_later_known_by_its_address(tmp_path):
    shop = repository(tmp_path / "shop", commit=False)
    init(shop, key="SHOP")
    git(shop, "commit", "--allow-empty", "-m", "First")
    git(shop, "remote", "add", "origin", "git@example.com:team/shop.git")
    inside(shop).create_note(title="Any write will do")
    assert project_of(clone(shop, tmp_path / "elsewhere", "https://example.com/team/shop")) == "SHOP"


def test_a_clone_of_a_repository_that_had_no_address_is_known_by_its_first_commit(tmp_path):
    shop = repository(tmp_path / "shop")
    init(shop, key="SHOP")
    assert project_of(clone(shop, tmp_path / "later", "https://example.com/team/shop")) == "SHOP"


def test_a_clone_of_an_unbound_namesake_is_not_taken_for_it(tmp_path):
    init(repository(tmp_path / "a" / "shop"), key="SHOP")
    assert project_of(clone(repository(tmp_path / "b" / "shop"), tmp_path / "c")) is None


def test_a_moved_repository_keeps_its_project_and_a_new_one_in_its_place_does_not_inherit_it(tmp_path):
    shop = repository(tmp_path / "shop")
    init(shop, key="SHOP")
    shutil.move(shop, tmp_path / "moved")
    repository(shop, commit=False)
    git(shop, "commit", "--allow-empty", "-m", "Something else")
    assert (project_of(tmp_path / "moved"), project_of(shop)) == ("SHOP", None)


def test_binding_again_changes_nothing_and_another_key_takes_rebind(tmp_path, owner):
    shop = repository(tmp_path / "shop")
    assert init(shop, suggested_key="NEW").outcome == "created"
    assert init(shop, suggested_key="OTHER").outcome == "unchanged"
    assert owner.kinds(project="NEW") == ["project_created", "project_bound"]
    assert "--rebind" in inside(shop).refused("bind_project", key="FARM")
    init(shop, key="FARM", rebind=True)
    assert project_of(shop) == "FARM"
    assert "git init" in owner.refused("bind_project", key="SHOP")


def test_only_an_agent_named_after_its_client_writes_to_the_folders_project_without_a_grant(tmp_path, codex):
    farm = repository(tmp_path / "farm")
    init(farm, key="FARM")
    assert "may not write to FARM" in inside(farm, "codex").refused("create_task", title="x")
    assert inside(farm, "codex", writes_to_folder=True).create_task(title="x").ref == "FARM-1"
    assert "Only a person" in inside(farm, "codex").refused("bind_project", key="SHOP", rebind=True)


def test_a_read_covers_the_folders_project_unless_it_says_all(tmp_path, owner):
    shop = repository(tmp_path / "shop")
    init(shop, key="SHOP")
    refs = [owner.task(), owner.task(project="FARM")]
    assert (inside(shop).listed(), inside(shop).listed(project="all"), owner.listed()) == (refs[:1], refs, refs)
    assert inside(shop).found("FARM-1") == ["FARM-1"]


def test_a_refused_rebind_changes_nothing_and_a_copy_can_part_from_its_original(tmp_path):
    shop = repository(tmp_path / "shop", commit=False)
    init(shop, key="SHOP")
    with pytest.raises(Invalid):
        init(shop, key="bad-key", rebind=True)
    copy = shutil.copytree(shop, tmp_path / "copy")
    assert project_of(copy) == "SHOP"
    init(copy, key="FARM", rebind=True)
    assert (project_of(shop), project_of(copy)) == ("SHOP", "FARM")


@pytest.mark.sqlite
def test_the_binding_holds_where_git_only_takes_explicit_bare_repositories(owner, tmp_path, monkeypatch):
    shop = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=shop)
    git(tmp_path, "clone", shop, "clone")
    for name, value in (("COUNT", "1"), ("KEY_0", "safe.bareRepository"), ("VALUE_0", "explicit")):
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    for folder in (shop, tmp_path / "clone"):
        assert afterchat("task", "add", folder.name, cwd=folder).stdout.startswith("SHOP-")


@pytest.mark.sqlite
def test_a_repository_that_git_does_not_trust_is_said_to_be_that(owner, tmp_path, monkeypatch):
    shop = repository(tmp_path / "shop")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    for command in (("init", "SHOP"), ("task", "add", "Cards"), ("connect", "claude")):
        said = afterchat(*command, cwd=shop, exits=1).stderr
        assert (f"git config --global --add safe.directory {shop}" in said, "git init" in said) == (True, False)
    assert "safe.directory" in afterchat("start", "Cards", "-p", "SHOP", cwd=shop).stdout


@pytest.mark.sqlite
def test_a_submodule_is_its_superprojects_unless_it_has_a_project_of_its_own(owner, tmp_path):
    shop = repository(tmp_path / "shop")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "vendor"), "vendor")
    git(shop, "commit", "-m", "Vendor")
    afterchat("init", "SHOP", cwd=shop)
    owner.update_project(key="SHOP", verify="test -e .gitmodules")
    afterchat("start", "Patch it", "--scope", ".", cwd=shop / "vendor")
    git(shop / "vendor", "commit", "--allow-empty", "-m", "Patched")
    assert "1 changed, all within vendor" in afterchat("finish", cwd=shop / "vendor").stdout
    afterchat("init", "FARM", cwd=shop / "vendor")
    assert afterchat("task", "add", "Its own", cwd=shop / "vendor").stdout.startswith("FARM-1")
    assert afterchat("task", "add", "Outside", cwd=shop).stdout.startswith("SHOP-2")
