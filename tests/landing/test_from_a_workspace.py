"""Work that was finished in a workspace gets into the person's clone."""

import re
import socket

import pytest

from afterchat.domain import limits
from tests.ops.workspaces.conftest import builder as builder
from tests.ops.workspaces.conftest import server as server
from tests.ops.workspaces.conftest import shell as shell
from tests.support.git_server import git_server
from tests.support.processes import git
from tests.support.workspaces import SECRET

pytestmark = pytest.mark.sqlite
HELPER = f"!f() {{ echo username=x; echo password={SECRET}; }}; f"


@pytest.fixture
def forge(yard, tmp_path):
    git(tmp_path, "clone", "--bare", yard.top, bare := tmp_path / "forge/shop.git")
    with git_server(bare.parent, SECRET) as url:
        git(yard.top, "remote", "add", "origin", f"{url}/shop.git")
        git(yard.top, "config", "credential.helper", HELPER)
        yard.here.bind_project(key="SHOP")
        yard.checked_by("touch junk; test ! -e broken")
        yield bare


def test_each_way_home(yard, forge, builder, shell, monkeypatch):
    url, main = git(yard.top, "remote", "get-url", "origin"), yard.main

    def finished(name, then, outcome="completed"):
        """A shallow clone keeps no trace of a push."""
        builder.start_work(task=(ref := builder.task(name)))
        shell(f"git clone -q --depth 1 -c 'credential.helper={HELPER}' {url} '{name} copy'")
        shell(f"echo 'The work on {name}' >{name}; {then}", cwd=f"{name} copy")
        done = builder.finish_work(outcome=outcome, workspace=f"WS-1:{name} copy", summary="So", next_action="Go on")
        return ref, done.notices[0]

    def run_what(said):
        shell(re.search("now: `(.*?)`", said)[1])

    from afterchat.store.models import Run

    work = "git switch -qc {0}; git add {0}; git commit -qm {0}".format
    pushed, said = finished("pushed", work("pushed") + "; git push -q origin HEAD:cards")
    head = git(forge, "rev-parse", "cards")
    assert f"pushed to origin, on cards at {head[:7]}. Now your user runs `afterchat land {pushed}`" in said
    assert f"unmerged, pushed to cards@{head[:7]}" in builder.text("list_items", status="done")
    shell("echo late >late; git add late; git commit -qm Late; git push -q origin HEAD:cards", cwd="pushed copy")

    later, said = finished("later", "git add later; git commit -qm Later")
    assert "but not pushed" in said and builder.read(later).merge.state == "unmerged"
    run_what(said)
    kept, said = finished("kept", work("kept"))
    loose, to_commit = finished("loose", "git switch -qc loose")
    assert "not committed" in to_commit
    half, said = finished("half", work("half") + "; git push -q origin HEAD:begun", outcome="partial")
    assert "land" not in said
    assert Run.objects.values_list("branch", "head").get(task__ref=half) == ("begun", git(forge, "rev-parse", "begun"))

    assert {result for _, result in yard.land("--all", "--dry-run")} == {"would_land"}
    assert git(yard.top, "branch", "--remotes") == ""
    git(yard.top, "config", "--unset", "credential.helper")
    assert yard.land(pushed, exits=1) == [(pushed, "waits")]
    assert "Fetching from origin failed" in yard.why[pushed]
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setattr(limits, "ASKING_REMOTE_S", 0.2)
        git(yard.top, "remote", "set-url", "origin", f"http://127.0.0.1:{silent.getsockname()[1]}/shop.git")
        yard.land(pushed, exits=1)
        assert "was given up" in yard.why[pushed]
    git(yard.top, "remote", "set-url", "origin", url)
    git(yard.top, "config", "credential.helper", HELPER)

    assert dict(yard.land("--all", exits=1)) == {pushed: "landed", later: "landed", kept: "landed", loose: "waits"}
    assert "origin has no branch loose" in yard.why[loose]
    run_what(to_commit)
    at_the_forge = git(forge, "for-each-ref")
    assert yard.land(loose) == [(loose, "landed")]
    files = set(git(yard.top, "ls-tree", "--name-only", main).split())
    assert files >= {"pushed", "later", "kept", "loose"} and files.isdisjoint({"late", "junk", "half"})
    assert {yard.read(ref).merge.state for ref in (pushed, later, kept, loose)} == {"merged"}
    assert git(forge, "for-each-ref") == at_the_forge
    assert "begun" not in git(yard.top, "branch", "--remotes")

    direct, said = finished("direct", "git add direct; git commit -qm Direct; git push -q")
    assert "pushed to origin's main branch" in said
    assert yard.land(direct) == [(direct, "already")] and "git pull" in yard.why[direct]
