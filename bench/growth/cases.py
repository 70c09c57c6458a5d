"""What is asked of both stores. A name begins with its operation's, and each call gets arguments of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

Arguments = dict[str, Any]


class Case(NamedTuple):
    # What is done to make them is not timed.
    arguments: Arguments | Callable[[Any], Arguments] = {}
    by: str = "owner"


SHOP = {"project": "SHOP"}
PASSED = [{"result": "pass", "evidence": "Seen"}]

CASES = {
    "briefing": Case(SHOP, "codex"),
    "briefing, of all": Case({"project": "all"}, "codex"),
    "briefing, of a small project": Case({"project": "DOCK"}, "outsider"),
    "preview_briefing": Case({"agent": "gemini", **SHOP}),
    "catch_up": Case({"peek": True}),
    "list_waiting": Case(),
    "wait_for_change": Case({"activity": True}),
    "wait_for_change, in a small project": Case({"activity": True}, "outsider"),
    "search": Case({"query": "w17 w230 w4000", **SHOP}),
    "search, a rare word": Case({"query": "w4000"}),
    "search, a word that none has": Case({"query": "zanzibar"}),
    "search, a phrase": Case({"query": '"w1 w2"'}),
    "search, a ref": Case({"query": "SHOP-10"}),
    "search, filtered": Case({"query": "w17 w230", "status": "open", "tags": "t3", "types": "task"}),
    "search, in a small project": Case({"query": "w17 w230"}, "outsider"),
    "search, as one types": Case({"query": "w17 w23", "partial": True}),
    "search, exact": Case({"query": "w17 ", "exact": True}),
    "search, exact, which reads everything": Case({"query": "zanzibar", "exact": True}),
    "get": Case({"refs": "SHOP-10 SHOP-N10"}),
    "get, an imported id": Case({"refs": "bd-50"}),
    "get, a project": Case({"refs": "SHOP"}),
    "list_items": Case(SHOP),
    "list_items, ready": Case({"ready": True, **SHOP}),
    "list_items, closed": Case({"status": "closed", "order": "recent", **SHOP}),
    "list_items, by a tag": Case({"tags": "t1", **SHOP}),
    "list_items, subtasks": Case({"parent": "SHOP-10", "status": "all", **SHOP}),
    "list_items, notes": Case({"type": "note", **SHOP}),
    "list_items, decisions": Case({"type": "note", "kind": "decision", **SHOP}),
    "list_items, the desk": Case({"type": "note", "tier": "desk", **SHOP}),
    "list_items, deleted": Case({"status": "deleted", **SHOP}),
    "list_items, files": Case({"type": "file", **SHOP}),
    "list_items, projects": Case({"type": "project"}),
    "history": Case(SHOP),
    "history, of a task": Case({"ref": "SHOP-10"}),
    "history, of a small project": Case({}, "outsider"),
    "history, a summary": Case({"summary": True}),
    "create_project": Case(lambda s: {"key": s.name()}),
    "update_project": Case(lambda s: {"key": "SHOP", "description": s.text(9)}),
    "bind_project": Case({"key": "SHOP", "suggested_key": "SHOP"}, "at_the_checkout"),
    "create_task": Case(lambda s: {"title": s.text(7), "context": s.text(50), **SHOP}, "codex"),
    "create_task, linked": Case(
        lambda s: {"title": s.text(7), "parent": s.task(), "blocked_by": "SHOP-90", "link": "SHOP-N9", **SHOP}, "codex"
    ),
    "update_task, a comment": Case(lambda s: {"ref": "SHOP-101", "comment": f"{s.text(20)} SHOP-N7"}, "codex"),
    "update_task, closing": Case(lambda s: {"ref": s.task(), "status": "done"}, "codex"),
    "update_task, reordering": Case(lambda s: {"before": s.task(), "ref": s.task()}),
    "update_task, moving": Case(lambda s: {"ref": s.task(), "move_to": "FARM"}),
    "update_task, deleting": Case(lambda s: {"ref": s.task(), "deleted": True}),
    "create_note": Case(lambda s: {"title": s.text(7), "body": s.text(70), **SHOP}, "codex"),
    "create_note, superseding": Case(lambda s: {"title": s.text(7), "supersedes": s.note(), **SHOP}, "codex"),
    "update_note": Case(lambda s: {"ref": s.note(), "append": s.text(15)}, "codex"),
    "update_note, pinning": Case(lambda s: {"ref": s.owner.note(s.text(3)), "tier": "pinned"}),
    "create_file": Case(lambda s: {"name": "a.txt", "text": s.text(200), **SHOP}, "codex"),
    "update_file": Case(lambda s: {"ref": "SHOP-F1", "tags": s.name()}),
    "read_file": Case({"ref": "SHOP-F1", "lines": "500-600"}),
    "get_picture": Case({"ref": "SHOP-F2"}),
    "sign_download": Case({"ref": "SHOP-F1"}),
    "sign_upload": Case(SHOP),
    "start_work": Case(lambda s: {"task": s.task()}, "codex"),
    "log_work": Case(lambda s: {"task": s.started(), "kind": "checkpoint", "text": s.text(15)}, "codex"),
    "log_work, a decision": Case(
        lambda s: {"task": s.started(), "kind": "decision", "text": s.text(15), "why": s.text(15)}, "codex"
    ),
    "finish_work": Case(lambda s: {"task": s.started(), "outcome": "completed", "summary": s.text(20)}, "codex"),
    "review_work": Case(lambda s: {"task": s.in_review(), "verdicts": PASSED}, "claude"),
    "get_runbook": Case(lambda s: {"task": s.started()}, "codex"),
    "get_contract": Case(lambda s: {"task": s.started()}, "codex"),
    "check_work": Case(lambda s: {"task": s.started()}, "codex"),
    "start_harness": Case(lambda s: {"task": s.task(), "key": s.key()}),
    "log_harness_step": Case(lambda s: s.run() | {"task": "SHOP-10", "step": "plan", "result": "done"}),
    "stop_harness": Case(lambda s: s.run() | {"why": "time"}),
    "take_harness_round": Case(lambda s: s.run() | {"round": 1}),
    "list_harness_runs": Case(SHOP),
    "get_harness_run": Case(lambda s: s.run()),
    "overrule_verdict": Case(lambda s: {"task": s.reviewed(), "result": "fail", "why": s.text(9), "keep": True}),
    "add_credential": Case(lambda s: {"name": s.name(), "env": "KEY", "secret": s.key()}),
    "update_credential": Case(lambda s: {"name": s.credential(), "secret": s.key()}),
    "remove_credential": Case(lambda s: {"name": s.credential()}),
    "rotate_key": Case(),
    "enlist_client": Case(lambda s: {"client": s.name(), "apply": True, **SHOP}),
    "import_batch": Case(lambda s: {"source": "beads", "records": s.outlines(title=s.text(7)), **SHOP}),
    "match_import": Case(lambda s: {"format": "csv", "records": s.outlines(), **SHOP}),
    "match_import, against all of its source": Case(lambda s: {"format": "beads", "records": s.outlines(), **SHOP}),
    "preview_import": Case(lambda s: {"source": "beads", "records": s.outlines(), **SHOP}),
    "add_agent": Case(lambda s: {"name": s.name(), "write": "SHOP"}),
    "grant_agent": Case(lambda s: {"name": s.agent(), "write": "FARM"}),
    "revoke_agent": Case(lambda s: {"name": s.agent()}),
    "list_agents": Case(),
    "connect_app": Case(lambda s: {"name": s.name(), "client_id": s.key(), "write": "SHOP"}),
    "undo_agent": Case(lambda s: {"name": s.busy_agent(), "since": "1h", "apply": True}),
    "issue_token": Case(lambda s: {"name": s.agent()}),
    "revoke_token": Case(lambda s: {"name": s.agent()}),
    "add_user": Case(lambda s: {"name": s.name(), "writer": "SHOP"}),
    "grant_user": Case(lambda s: {"name": s.user(), "reader": "FARM"}),
    "revoke_user": Case(lambda s: {"name": s.user()}),
    "list_users": Case(),
    "sign_in_link": Case(),
    "set_password": Case(lambda s: {"name": s.user(), "password": "a long enough kettle"}),
    "configure_workspaces": Case(lambda s: {"cpus": 1 + next(s.numbers) % 2}),
    "enroll_runner": Case(lambda s: {"name": s.name()}),
    "rename_runner": Case(lambda s: {"name": s.runner(), "new_name": s.name()}),
    "revoke_runner": Case(lambda s: {"name": s.runner()}),
    "exec": Case(lambda s: {"workspace": s.shell, "command": "true"}, "codex"),
    "exec_control": Case(lambda s: {"ref": s.command("seq 100")}, "codex"),
    "write_workspace_file": Case(lambda s: {"workspace": s.shell, "path": "a.txt", "text": s.text(50)}, "codex"),
    "create_workspace": Case(lambda s: s.shell and SHOP, "codex"),
    "destroy_workspace": Case(lambda s: {"ref": s.workspace()}, "codex"),
    "list_held": Case(lambda s: s.command("deploy") and {}),
    "decide_command": Case(lambda s: {"ref": s.command("deploy"), "approve": False}),
    "audit, counts only": Case({"counts_only": True}),
    "audit": Case(),
}

# Their job is the whole store. Each runs once, in a process of its own.
WHOLE = {
    "validate_ledger": Case(),
    "diagnose": Case(),
    "reindex": Case(),
    "purge": Case(lambda s: {"ref": s.note()}),
}
