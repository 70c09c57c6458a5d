import pytest

from afterchat.runner import credential_files
from tests.support.processes import git, repository
from tests.support.work import commit

pytestmark = pytest.mark.sqlite


@pytest.fixture
def shop(tmp_path):
    commit(folder := repository(tmp_path / "shop"), "app.txt", "")
    return folder


@pytest.fixture
def workspaces(tmp_path):
    folders = [tmp_path / name for name in ("one", "two")]
    for folder in folders:
        folder.mkdir()
    return folders


def place(workspace, files, name):
    path = files / name
    assert credential_files.hide_from_git(workspace, path, files)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("secret")


def end(workspace, path):
    """The credential goes, and the user later makes a file of that name."""
    path.unlink()
    credential_files.clear(workspace)
    path.touch()


def untracked(folder):
    return git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]


@pytest.mark.parametrize("name", [".env", "a b/#key ", "[x]*?", "!ключ", "back\\slash", ":top"])
def test_only_that_file_is_left_out(name, shop, workspaces):
    place(workspaces[0], shop, name)
    (shop / "xyz").touch()
    assert untracked(shop) == ["xyz"]


def test_the_folder_may_lie_within_a_repository_or_be_linked_to(shop, workspaces, tmp_path):
    (shop / "part").mkdir()
    (tmp_path / "link").symlink_to(shop / "part")
    place(workspaces[0], tmp_path / "link", ".env")
    assert untracked(shop) == [] and not (shop / "part/.git").exists()


def test_one_worktrees_end_leaves_the_others_hidden(shop, workspaces, tmp_path):
    git(shop, "worktree", "add", tmp_path / "second")
    place(workspaces[0], shop, ".env")
    place(workspaces[1], tmp_path / "second", ".env")
    end(workspaces[0], shop / ".env")
    assert untracked(tmp_path / "second") == []
    end(workspaces[1], tmp_path / "second/.env")
    assert untracked(shop) == [".env"]


def test_a_file_that_is_left_behind_stays_hidden(shop, workspaces):
    place(workspaces[0], shop, ".env")
    credential_files.clear(workspaces[0])
    assert untracked(shop) == []


@pytest.mark.parametrize(
    ("before", "added", "after"),
    [(b"a", b"", b"a"), (b"a", b"b\n", b"a\nb\n"), (b"\xef\xbb\xbf\xff\r\n", b"b", b"\xef\xbb\xbf\xff\r\nb")],
)
def test_the_users_own_lines_stay(before, added, after, shop, workspaces):
    exclude = shop / ".git/info/exclude"
    exclude.write_bytes(before)
    place(workspaces[0], shop, ".env")
    exclude.write_bytes(exclude.read_bytes() + added)
    end(workspaces[0], shop / ".env")
    assert exclude.read_bytes() == after


@pytest.mark.parametrize("top", [".", "config"])
def test_a_repository_that_is_made_later_leaves_it_out(top, workspaces, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    place(workspaces[0], plain, "config/key")
    (plain / "config/work").touch()
    git(plain / top, "init")
    assert [name.rpartition("/")[2] for name in untracked(plain / top)] == ["work"]
    end(workspaces[0], plain / "config/key")
    assert [one.parent for one in plain.rglob(".git")] == [plain / top] and len(untracked(plain / top)) == 2


def test_a_tracked_file_that_is_deleted_is_no_place_for_it(shop, workspaces):
    (shop / "app.txt").unlink()
    assert not credential_files.hide_from_git(workspaces[0], shop / "app.txt", shop)


def test_what_a_command_has_put_in_the_repository_is_not_followed_or_run(shop, workspaces, tmp_path):
    (outside := tmp_path / "outside").write_text("the user's")
    (shop / ".git/info/exclude").unlink()
    (shop / ".git/info/exclude").symlink_to(outside)
    git(shop, "config", "core.fsmonitor", f"echo ran >{outside}")
    assert not credential_files.hide_from_git(workspaces[0], shop / ".env", shop)
    assert outside.read_text() == "the user's"
