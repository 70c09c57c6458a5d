"""A task's next workspace, after `land` has taken or refused its work."""

import re

import pytest

from afterchat import render
from afterchat.errors import Refused
from tests.landing.test_from_a_workspace import forge as forge
from tests.ops.workspaces.conftest import builder as builder
from tests.ops.workspaces.conftest import server as server
from tests.support.processes import git
from tests.support.work import commit
from tests.support.workspaces import SECRET, Shell

pytestmark = pytest.mark.sqlite


def test_after_a_refusal_and_after_a_landing_that_is_not_pushed(owner, yard, forge, builder, server):
    url = git(yard.top, "remote", "get-url", "origin")
    owner.add_credential(name="git", git=url.removesuffix("/shop.git"), secret=SECRET, allow=["builder"])
    owner.update_project(key="SHOP", repository=url, credentials=["git"])
    owner.configure_workspaces(quota=10)
    task = owner.task("First")
    on_top = owner.task("On top", blocked_by=[task])
    shell = Shell(builder, task=task, executor="native")
    shell("echo mine >clash")
    said = builder.finish_work(outcome="completed", workspace=shell.ref).notices[0]
    shell(re.search("now: `(.*?)`", said)[1])
    commit(yard.top, "clash", "theirs\n")
    assert yard.land(task, exits=1) == [(task, "sent_back")]

    shell = Shell(builder, task=task, executor="native")
    assert shell("git status --short; cat clash") == "mine"
    assert f"ask your user to push {yard.main}" in render.text(shell.made)
    git(yard.top, "push", "origin", yard.main)
    shell(f"git fetch -q && git merge -q -X ours --no-edit origin/{yard.main} && git push -q")
    builder.finish_work(outcome="completed", workspace=shell.ref)
    commit(yard.top, "later", "Only in the person's clone\n")
    assert yard.land(task) == [(task, "landed")]

    assert Shell(builder, task=on_top, executor="native")("cat clash") == "mine"
    owner.update_task(ref=task, status="todo")
    shell = Shell(builder, task=task, executor="native")
    assert shell("git branch --show-current; cat clash").split() == [f"task/{task.lower()}-2", "mine"]
    with pytest.raises(Refused, match="no_change"):
        builder.finish_work(task=task, outcome="completed", workspace=shell.ref)
