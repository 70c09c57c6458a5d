import os

import pytest

from afterchat.domain.caller import GitFacts
from afterchat.local import checkouts
from tests.support.processes import git, repository

pytestmark = pytest.mark.sqlite


def facts(folder):
    return checkouts.of(folder, with_facts=True).facts


def marks(folder):
    return [mark.partition(":")[0] for mark in checkouts.of(folder, with_facts=False).own_marks]


def test_the_facts_come_from_git(tmp_path):
    shop = repository(tmp_path / "shop")
    assert facts(shop) == GitFacts("main", git(shop, "rev-parse", "HEAD"), (), 0)
    for name in ("with space.txt", "new\nline", "Řím"):
        (shop / name).touch()
    git(shop, "add", "with space.txt")
    git(shop, "checkout", "--detach")
    assert (facts(shop).branch, facts(shop).changed) == (None, ("new\nline", "with space.txt", "Řím"))


def test_an_empty_repository_has_no_head_and_a_plain_folder_no_checkout(tmp_path):
    assert facts(repository(tmp_path / "empty", commit=False)) == GitFacts("main", None, (), 0)
    assert checkouts.of(tmp_path, with_facts=True) is None


def test_many_changed_files_are_counted_and_the_first_are_named(tmp_path):
    shop = repository(tmp_path / "shop")
    for number in range(120):
        (shop / f"{number:03}").touch()
    assert (len(facts(shop).changed), facts(shop).changed_count) == (100, 120)


def test_the_variables_of_a_git_hook_do_not_name_another_repository(tmp_path, monkeypatch):
    shop, other = repository(tmp_path / "shop"), repository(tmp_path / "other", commit=False)
    monkeypatch.setitem(os.environ, "GIT_DIR", str(other / ".git"))
    assert facts(shop).head is not None


@pytest.mark.parametrize("variable", ["GIT_CONFIG", "GIT_OBJECT_DIRECTORY"])
def test_a_failure_of_one_callers_git_is_not_kept_for_the_next(tmp_path, monkeypatch, variable):
    shop = repository(tmp_path / "shop")
    git(shop, "config", "afterchat.repository", "one")
    (tmp_path / "empty").mkdir()
    with monkeypatch.context() as patch:
        patch.setenv(variable, str(tmp_path / "empty"))
        assert len(marks(shop)) < 3
    assert marks(shop) == ["id", "path", "root"]


def test_a_shallow_clone_gets_its_first_commit_with_its_history(tmp_path):
    shop = repository(tmp_path / "shop")
    first = git(shop, "rev-parse", "HEAD")
    git(shop, "commit", "--allow-empty", "-m", "More")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--depth=1", shop.as_uri(), clone)
    assert f"root:{first}" not in checkouts.of(clone, with_facts=False).own_marks
    git(clone, "fetch", "--unshallow")
    assert f"root:{first}" in checkouts.of(clone, with_facts=False).own_marks
