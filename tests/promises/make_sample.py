"""Writes a small store in today's format, with what it answers: `python -m tests.promises.make_sample`.

Run it when a change adds a migration, after teaching `fill` the new feature. Samples are never edited or removed.
"""

import base64
import gzip
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from afterchat.domain.caller import Checkout, GitFacts
from afterchat.errors import Refused
from afterchat.ops import gateway
from afterchat.schemas.unpushed_work import WORK
from tests.support.cast import Actor
from tests.support.embeddings import embedding_server
from tests.support.files import log, sample, zipped
from tests.support.processes import afterchat, git, serving
from tests.support.signing_in import App, browser
from tests.support.tokens import GITHUB
from tests.support.workspaces import pretended_runner

SAMPLES = Path(__file__).with_name("samples")
PASSWORD = "barley and clay"
CHECKOUT = Checkout(("id:sample",), ("remote:example.com/shop",), GitFacts("main", "a" * 40, ("Řím.txt",), 1))


def fill():
    owner = Actor("owner", checkout=CHECKOUT, consent="as_owner")
    owner.bind_project(key="SHOP", name="Web shop")
    owner.create_project(key="FARM", description="Fields")
    codex = owner.new_agent("codex", write="SHOP", read="FARM")
    owner.new_agent("gone")
    owner.revoke_agent(name="gone")
    owner.note("Write plainly", kind="rule", project="GLOBAL")
    old = codex.note("Port 8000", kind="decision", body="Ёж, Řím 🙂\r\n")
    new = codex.note("Port 9000", kind="decision", body=f"Unlike {old}", supersedes=old, tags="net")
    codex.update_note(ref=new, old_text="Unlike", new_text="Not", append="明天迁移数据库")
    parent = codex.task("Checkout", context="Why", direction="How", acceptance=["One", "Two"], priority="high")
    child = codex.task("Cards", parent=parent, link=new)
    codex.update_task(ref=parent, blocked_by=child, acceptance=["Two", "Three"], if_revision=1, comment="A flamingo")
    codex.update_task(ref=child, before=parent, status="doing")
    codex.update_task(ref=codex.task("Cheques"), status="dropped", reason="Nobody asks")
    codex.update_task(ref=codex.task("Mistake"), deleted=True)
    owner.update_task(ref=owner.task("Plough"), move_to="FARM")
    owner.purge(ref=owner.note("Secret"))
    comment = {
        "id": "bd-1",
        "line": 1,
        "number": 1,
        "text": "Old words",
        "author": "import",
        "created_at": "2020-01-02T00:00:00Z",
    }
    imported = {"id": "bd-1", "line": 1, "title": "Old", "created_at": "2020-01-01T00:00:00Z"}
    owner.import_batch(source="beads", records=[imported], comments=[comment])
    owner.import_batch(source="beads", records=[imported | {"version": "2", "priority": "high"}])
    owner.import_batch(source="csv", records=[{"id": "1", "line": 2, "title": "Imported by mistake"}])
    owner.undo_import(project="SHOP", apply=True)
    archive = codex.file(zipped({"logs/my app.log": log(40, L7="A pangolin"), "../x": "out"}), "logs.zip", tags="ci")
    report = codex.file(sample("report.pdf"), "Отчёт.pdf", link=parent)
    codex.update_file(ref=codex.file("Ёж\r\n".encode("utf-16"), "draft.txt"), name="final.txt")
    codex.update_note(ref=new, append=f"See {report}#p2.", link=f"{archive}:my%20app.log#L6-8")
    owner.purge(ref=owner.file("Secret"))
    owner.update_project(key="FARM", require_review=True, idle_hours=3)
    farmer = owner.new_agent("farmer", write="FARM", home="FARM")
    owner.log_work(task=(sowing := farmer.task("Sow", acceptance=["Deep", "Loud"])), kind="instructions", text="Gently")
    farmer.start_work(task=sowing, scope="fields", profile="debugging")
    farmer.log_work(kind="decision", text="Barley", why="It is hardy")
    farmer.log_work(kind="handover", text="Half", next_action="The rest")
    farmer.start_work(task=sowing, scope="fields")
    farmer.log_work(kind="checkpoint", text="All of it")
    farmer.finish_work(outcome="completed", summary="Sown", loose_ends="Reap")
    judged = [{"criterion": n, "result": result, "evidence": "Seen"} for n, result in ((1, "pass"), (2, "unobserved"))]
    owner.review_work(task=sowing, verdicts=judged)
    owner.note("Sow early", project="FARM", tier="pinned", paths="fields")
    waterings = [owner.note(f"Water at {hour}", project="FARM", kind="decision") for hour in (6, 18)]
    for how in ("keep", "reopen", "keep"):
        owner.settle(how=how, notes=waterings)
    owner.recall(project="FARM", files="fields/north.txt")
    owner.note("Fence", project="FARM", body="- [ ] The gate")
    owner.note("The old well", project="FARM", tier="archive")
    farmer.briefing(project="FARM")
    owner.add_user(name="keeper", admin="FARM", reader="SHOP", exec=True)
    keeper = Actor("keeper", consent="page")
    keeper.set_password(password=PASSWORD)
    keeper.issue_token(expires="2126-01-01")
    keeper.connect_app(name="hosted", write="FARM", read_all=True, client_id="https://example.com/app.json")
    Actor("hosted").update_note(ref=keeper.note("Soil", project="FARM", body="Clay"), clear="body")
    keeper.undo_agent(name="hosted", since="1h", apply=True)
    owner.add_credential(name="sample", env="TOKEN", secret=PASSWORD, allow="codex", description="Opens nothing")
    owner.configure_workspaces(ask="deploy", quota=3)
    with pretended_runner():
        ended, held = (owner.create_workspace(project="FARM", credentials="sample").ref for _ in range(2))
        owner.exec(workspace=held, command="deploy", wait_s=0)
        owner.destroy_workspace(ref=ended)
    owner.grant_agent(name="codex", runners=owner.enroll_runner(name="laptop").ref)
    run = owner.start_harness(task=sowing, key="a" * 32, rubric=[{"name": "depth"}], settings=["builder: codex"]).number
    owner.log_harness_step(run=run, task=sowing, step="build", result="crash", round=1, cost_usd=0.25, exit_code=3)
    owner.stop_harness(run=run, why="failed")
    owner.overrule_verdict(task=sowing, criterion=1, result="fail", why="Not the far field", keep=True)
    owner.catch_up()
    owner.reindex()
    return owner, codex.token


def fill_the_rest(owner):
    """What seldom happens, so that the sample has every kind of event, and a row in every table."""
    from afterchat.ops.workspaces import dispatch, enrolment
    from afterchat.schemas.runners import Calling, Ending, Enrol, Report
    from afterchat.store.models import Job

    owner.create_project(key="BARN")
    task = owner.task("Thatch", project="BARN", link="FARM-1", needs_review=True)
    owner.update_task(ref=task, unlink="FARM-1", deleted=True), owner.update_task(ref=task, deleted=False)
    run = owner.start_harness(task=task, key="b" * 32).number
    owner.start_work(task=task), owner.log_work(task=task, kind="question", text="Reed or straw?")
    with suppress(Refused):
        owner.finish_work(task=task, outcome="completed")
    owner.log_work(task=task, kind="answer", text="Reed")
    owner.finish_work(task=task, outcome="completed")
    finish = owner.history(ref=task, event="task_finished").events[0].number
    owner.log_harness_step(run=run, task=task, step="build", result="done", round=1)
    owner.log_harness_step(run=run, task=task, step="verify", result="done", round=1, event=finish)
    owner.take_harness_round(run=run, round=1)
    owner.update_task(ref=task, status="done", reason="Seen from the yard")
    gateway.call(owner.caller, "create_note", {"project": "BARN", "title": "Sent twice"}, idempotency_key="sample")

    selection = {"project": "BARN", "ready": True, "takes_unassigned": True, "key": "c" * 32}
    night = owner.start_night(**selection).number
    task = owner.task("Whitewash", project="BARN")
    run = owner.dispatch_task(task=task, night=night, key="d" * 32, builder="codex").number
    owner.stop_harness(run=run, why="limit", night=night, until=2**31, detail="The session's limit is reached")
    owner.end_night(night=night)
    owner.start_night(**selection)
    owner.request_stop(night=night)
    owner.end_night(night=night, ending="stopped")

    owner.add_user(name="visitor"), owner.grant_user(name="visitor", reader="BARN")
    owner.issue_token(name="visitor"), owner.revoke_token(name="visitor"), owner.revoke_user(name="visitor")
    owner.add_credential(name="forge", git="git.example.com:8443", git_user="deploy", secret=PASSWORD)
    owner.add_credential(name="spare", file=".env", secret=PASSWORD)
    owner.update_credential(name="spare", description="Unused"), owner.remove_credential(name="spare")
    owner.remove_channel(channel=owner.add_channel(command="exit 0").channel.number)
    # They read no project, so nothing is ever sent there.
    owner.new_person("listener").add_channel(url="https://hooks.invalid/sample")
    owner.rotate_key()
    enrolment.enroll(Enrol(token=owner.enroll_runner(name="desk").token, digest="c" * 64))
    owner.rename_runner(name="desk", new_name="attic"), owner.revoke_runner(name="attic")
    with pretended_runner():
        workspace = owner.create_workspace(project="BARN").ref
        for approve in (False, True):
            owner.decide_command(
                ref=(ref := owner.exec(workspace=workspace, command="deploy", wait_s=0).ref), approve=approve
            )
        job = Job.objects.filter(kind="run").latest("pk")
        said = Report(job=job.pk, data=b"Deployed\n", ending=Ending(exit_code=0))
        dispatch.report(Calling(job.workspace.runner_id, "pretended", ""), said)
    with serving("--no-runner") as server, browser(server, owner) as signed_in:
        (app := App(server)).connect(signed_in)
    owner.reindex()
    return {"command": ref, "app": app.client_id}


def fill_offers_and_masks(owner):
    """An offer in each state, a project that waits for the owner, a revoked person's agent, and a masked secret."""
    keeper = Actor("keeper", consent="page")
    owner.add_user(name="neighbour")
    neighbour = Actor("neighbour", consent="page")
    neighbour.create_project(key="MILL")
    for answer in (keeper.decline_role, keeper.accept_role):
        neighbour.grant_user(name="keeper", reader="MILL")
        answer(project="MILL")
    owner.add_user(name="lodger", admin="BARN")
    lodger = Actor("lodger", consent="page")
    lodger.add_agent(name="lodgers-helper", write="BARN")
    lodger.grant_user(name="keeper", writer="BARN")
    owner.revoke_user(name="lodger")
    neighbour.grant_user(name="keeper", writer="MILL")
    owner.set_agent_rights(name="farmer", write="FARM", read="BARN")

    careless = Actor("owner", consent="as_owner", allows_secrets=True)
    careless.update_project(key="BARN", verify=f"deploy --token {GITHUB}")
    careless.note("Deploying", project="BARN", body=f"With {GITHUB}")
    owner.purge(ref="BARN", secrets=True)


def fill_kept_work(owner):
    """A workspace that ends with unpushed work, which its runner sends as a bundle."""
    from afterchat.ops.workspaces import dispatch
    from afterchat.schemas.runners import Calling, Ending, Report
    from afterchat.store.models import Job

    def end_job(kind, data=b"", **facts):
        job = Job.objects.filter(kind=kind).latest("pk")
        said = Report(job=job.pk, data=data, ending=Ending(exit_code=0, facts=facts))
        dispatch.report(Calling(job.workspace.runner_id, "pretended", ""), said)

    with tempfile.TemporaryDirectory() as folder:
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", "Unpushed")
        git(folder, "update-ref", WORK, "HEAD")
        git(folder, "bundle", "create", "work.bundle", WORK)
        data = Path(folder, "work.bundle").read_bytes()
    bundle = {"folder": "barn", "size": len(data), "refs": [WORK], "ref_count": 1, "is_whole": True}
    with pretended_runner():
        workspace = owner.create_workspace(project="BARN").ref
        end_job("open")
        owner.exec(workspace=workspace, command="git commit", wait_s=0)
        end_job("run")
        owner.destroy_workspace(ref=workspace)
        end_job("rescue", data, bundles=[bundle])
    assert owner.listed(type="file", project="BARN", tags="unpushed")


def fill_merged_export():
    with tempfile.TemporaryDirectory() as folder:
        laptop = {"AFTERCHAT_HOME": f"{folder}/home", "AFTERCHAT_EMBEDDINGS": "off"}
        afterchat("project", "add", "ATTIC", "--as-owner", env=laptop)
        for number, step in enumerate((("add", "Sweep", "-p", "ATTIC"), ("edit", "ATTIC-1", "--title", "Sweep up"))):
            afterchat("task", *step, env=laptop)
            afterchat("export", f"{folder}/{number}", "--as-owner", env=laptop)
            afterchat("import", f"{folder}/{number}", "--as-owner")


def fill_merges():
    """A task with a date and a widened scope, whose code lands and is reverted."""
    from afterchat.local import git as local_git
    from tests.support.processes import repository
    from tests.support.work import InCheckout, commit

    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_git, "machine", lambda: "laptop")
        folder = repository(Path(scratch, "dock"))
        docker = InCheckout(Actor("owner", home="DOCK"), folder)
        docker.bind_project(key="DOCK")
        git(folder, "checkout", "-b", "crane")
        docker.start_work(task=(ref := docker.task("Crane", not_before="2126-01-01T00:00Z")), scope="src")
        docker.start_work(task=ref, scope="docs")
        commit(folder, "src/crane.py", "lift()")
        docker.finish_work(outcome="completed", summary="It lifts")
        git(folder, "checkout", "main")
        for step in (("merge", "crane"), ("revert", "--no-edit", "HEAD")):
            git(folder, *step)
            docker.read(ref)
        docker.search(query="crane")
        git(folder, "checkout", "-b", "hook")
        Actor("owner", consent="terminal").update_project(
            key="DOCK", setup="make tools", repository="https://git.example/dock.git", credentials=["git"]
        )
        sent_back = docker.worked("Hook")
        docker.finish_work(outcome="completed", summary="It holds")
        head, main = git(folder, "rev-parse", "hook", "main").split()
        docker.send_back(task=sent_back, head=head, cause="conflict", commit=main, why="It conflicts.")


def fill_routing(owner):
    """A task with an assignee, a scope and a mention, which is released; and an agent that needs no release."""
    planner = owner.new_agent("planner", home="BARN", write="BARN")
    ref = planner.task("Sort the shelves", assignee="codex", scope="src/shelves")
    planner.update_task(ref=ref, comment="@codex start with the top one")
    owner.release_task(refs=ref)
    owner.grant_agent(name="planner", dispatch=True)


def fill_token_signs():
    """The stand-in for a model gives no tokens."""
    from afterchat.store.models import TokenSigns, Vector

    vector = Vector.objects.earliest("pk")
    TokenSigns.objects.create(space=vector.space, chunk=vector.chunk, packed=bytes(range(64)))


def answers(owner):
    calls = [("history", {"project": "all", "limit": 1000}), ("list_agents", {}), ("validate_ledger", {})]
    calls += [("list_users", {}), ("get", {"refs": ["CRED-1", "WS-1", "RN-2"]}), ("configure_workspaces", {})]
    calls += [("list_harness_runs", {}), ("list_offers", {})]
    calls += [("list_items", {"project": "FARM", "tier": tier}) for tier in ("desk", "archive")]
    calls += [("get", {"refs": ["SHOP", "FARM", "GLOBAL"]})]
    events = owner.history(project="all", limit=1000).events
    for ref in {ref: None for event in events for ref in (event.ref, event.target or "") if "-" in ref}:
        calls.append(("get", {"refs": [ref]}))
        calls += [("get", {"refs": [ref], "revision": number}) for number in range(1, owner.read(ref).revision + 1)]
    for file in owner.list_items(type="file").items:
        members = [member.ref for member in owner.read_file(ref=file.ref).members]
        calls += [("read_file", {"ref": ref}) for ref in (file.ref, *members)]
    return [
        {"operation": name, "arguments": arguments, "result": getattr(owner, name)(**arguments).model_dump(mode="json")}
        for name, arguments in calls
    ]


def main():
    with tempfile.TemporaryDirectory() as home, embedding_server() as endpoint:
        os.environ.pop("AFTERCHAT_DATABASE_URL", None)
        os.environ["AFTERCHAT_HOME"] = home
        os.environ["AFTERCHAT_EMBEDDINGS"] = endpoint.url
        gateway.open_store()
        from afterchat.store import engine
        from tests.support.databases import sql

        owner, token = fill()
        rest = fill_the_rest(owner)
        fill_offers_and_masks(owner)
        fill_kept_work(owner)
        fill_merges()
        fill_routing(owner)
        fill_merged_export()
        fill_token_signs()
        [(name,)] = sql("SELECT max(name) FROM django_migrations WHERE app = 'store'")
        recorded = {"token": token, "queue": owner.listed(), "calls": answers(owner), **rest}
        recorded["files"] = {
            path.relative_to(home).as_posix(): base64.b64encode(path.read_bytes()).decode()
            for path in (*Path(home).glob("files/*/*"), Path(home, "credentials.key"))
        }
        for kind in ("export", "backup"):
            afterchat(kind, SAMPLES / f"{name}.{kind}.zip", *["--with-key"] * (kind == "backup"))
        engine.scrub_sqlite()
        with (SAMPLES / f"{name}.db.gz").open("xb") as stored:
            stored.write(gzip.compress(Path(home, "afterchat.db").read_bytes(), mtime=0))
        (SAMPLES / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))


if __name__ == "__main__":
    main()
