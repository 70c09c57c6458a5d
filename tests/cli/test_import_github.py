import json
import os
import sys

import pytest

from tests.support.importing import command, issue, run, save

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The stand-in for gh is a script.")
# Like a gh that has no field parent. It lists only the first 100 comments of an issue.
GH = """
import json, pathlib, sys
words = sys.argv[1:]
issues = json.loads(pathlib.Path(__file__).with_name("issues").read_text())
fields = words[-1].split(",")
if "exit" in issues:
    print(issues["said"], file=sys.stderr)
    sys.exit(issues["exit"])
if "parent" in fields:
    sys.exit('Unknown JSON field: "parent"\\nAvailable fields:\\n  assignees')
if words[0] == "repo":
    answer = {"url": "https://github.com/" + ("acme/shop" if words[2] == "--json" else words[2])}
elif words[1] == "view":
    answer = {"comments": next(one["comments"] for one in issues if one["number"] == int(words[2]))}
else:
    listed = [one for one in issues if one["url"].startswith(words[3]) and (one["state"] == "OPEN" or "all" in words)]
    answer = [{name: one.get(name) for name in fields} | {"comments": one["comments"][:100]} for one in listed]
print(json.dumps(answer))
"""


@pytest.fixture
def on_github(owner, tmp_path, monkeypatch):
    folder = save(tmp_path / "bin", {"gh": f"#!{sys.executable} -S\n{GH}"})
    (folder / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return lambda issues: (folder / "issues").write_text(json.dumps(issues))


def test_it_brings_every_comment_and_follows_a_closing(owner, on_github):
    comments = [{"author": {"login": "ann"}, "body": f"Comment {number}"} for number in range(101)]
    on_github([issue(432, comments=comments)])
    said = run("github")
    assert "1 task, 101 comments" in said and "missing" not in said
    on_github([issue(432, day=2, state="CLOSED")])
    assert "acme/shop#432: SHOP-1: status is now done" in command("import", "-p", "SHOP", "github")


def test_an_issues_number_is_a_ref_unless_two_repositories_have_it(owner, codex, on_github):
    on_github([issue(43), issue(432), issue(432, url="https://github.com/acme/site/issues/432")])
    run("github")
    assert codex.read("#432").ref == codex.update_task(ref="#432", priority="high").ref == "SHOP-2"
    assert codex.found("#432") == codex.found("what about #432?")[:1] == ["SHOP-2"]
    assert "No task was imported as '#7'" in codex.refused("update_task", ref="#7", priority="high")
    run("github", "acme/site")
    assert "SHOP-2 (acme/shop#432) and SHOP-3 (acme/site#432)" in codex.refused("start_work", ref="#432")
    assert codex.read("site#432").ref == codex.read("Acme/Site#432").ref == "SHOP-3"


@pytest.mark.parametrize(
    ("exit_code", "said", "advice"),
    [
        (4, "To get started with GitHub CLI, please run:  gh auth login", "not signed in"),
        (1, "no git remotes found", "afterchat import github OWNER/REPO"),
        (1, "GraphQL: Could not resolve to a Repository with the name 'a/b'.", "Could not resolve"),
    ],
)
def test_a_failure_of_gh_says_what_to_do(on_github, exit_code, said, advice):
    on_github({"exit": exit_code, "said": said})
    assert advice in run("github", exits=1)


def test_without_gh_it_says_where_to_get_it(on_github, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "https://cli.github.com" in run("github", exits=1)


@pytest.mark.parametrize("word", ["github", "undo", "list"])
def test_a_folder_of_notes_with_that_name_is_imported(on_github, tmp_path, word):
    save(tmp_path / word, {"carts.md": "Carts expire."})
    assert "1 note" in run(word)


def test_a_package_with_that_name_is_not(on_github, tmp_path):
    save(tmp_path / "github", {"design.md": "A client.", "client.go": "package github"})
    on_github([issue(1)])
    assert "1 task" in run("github")
    assert "1 note" in run("./github")
