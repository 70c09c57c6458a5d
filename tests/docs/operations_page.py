"""docs/operations.md: the JSON API's operations with their arguments, and the kinds of event with their facts.

Every argument that the page shows is promised (tests/promises/surface.py).
"""

import inspect
import json

from afterchat.catalog import OPERATIONS
from afterchat.domain.events import KINDS
from afterchat.ops import gateway

# The operations that other programs may call, under the page's headings.
PUBLIC = {
    "Reading": """
        briefing preview_briefing search get list_items history why recall catch_up list_waiting wait_for_change
    """,
    "Projects, tasks and notes": """
        create_project update_project create_task update_task update_tasks list_assignees create_note update_note
        audit tidy settle
    """,
    "Files": "create_file update_file read_file get_picture sign_download sign_upload",
    "Working on a task": """
        start_work get_runbook log_work check_work finish_work review_work overrule_verdict
        preview_release release_task list_harness_runs get_harness_run request_stop
    """,
    "Workspaces, runners and credentials": """
        create_workspace exec exec_control write_workspace_file destroy_workspace list_held decide_command
        configure_workspaces enroll_runner rename_runner revoke_runner
        add_credential update_credential remove_credential rotate_key
    """,
    "Agents and people": """
        add_agent grant_agent set_agent_rights revoke_agent list_agents undo_agent issue_token revoke_token
        add_user grant_user revoke_user list_users list_offers accept_role decline_role sign_in_link set_password
    """,
    "Notifications": "add_channel list_channels try_channels remove_channel",
    "Maintenance": "validate_ledger diagnose reindex purge list_imports undo_import",
}
# The operations that only our own processes call, by their caller. Their arguments stay free to change.
INTERNAL = {
    "The command line, from a git checkout": """
        bind_project get_contract get_lookout list_deliveries note_sightings get_commit_index index_commits
    """,
    "`afterchat connect`": "enlist_client",
    "The web app": "connect_app list_tags",
    "`afterchat import`": "match_import list_imported preview_import import_batch",
    "`afterchat harness`": "start_harness log_harness_step stop_harness take_harness_round check_harness_run",
    "`afterchat dispatch`": "get_dispatch_queue get_groundwork start_night dispatch_task end_night",
    "`afterchat land`": "plan_landing send_back",
}
# Arguments of public operations that only our own processes pass.
_INTERNAL_ARGUMENTS = {
    "audit": ("counts_only", "findings_only", "recent_only"),
    "catch_up": ("seen_through",),
    "recall": ("known", "earlier"),
    "validate_ledger": ("after", "through"),
    "wait_for_change": ("activity",),
    "why": ("blamed", "was_blamed"),
}
_INTRODUCTION = (
    "Call an operation with `POST /api/NAME` or `afterchat call NAME JSON`. [The JSON API](api.md) has examples and "
    "the error codes, and `/api/openapi.json` describes the results."
)


def public_names():
    return [name for names in PUBLIC.values() for name in names.split()]


def internal_names():
    return [name for names in INTERNAL.values() for name in names.split()]


def arguments_shown(name):
    """Return the JSON Schema of a public operation's arguments, without the internal ones."""
    schema = OPERATIONS[name].args.model_json_schema()
    hidden = _INTERNAL_ARGUMENTS.get(name, ())
    return schema | {"properties": {key: field for key, field in schema["properties"].items() if key not in hidden}}


def text():
    parts = ["# Operations and events", _INTRODUCTION, _contents()]
    for heading, names in PUBLIC.items():
        parts.append(f"## {heading}")
        for name in names.split():
            parts += _operation(name)
    parts += [
        "## Internal operations",
        "Afterchat's own programs call these. Their arguments and results may change in any release.",
        _internal_table(),
        "## Events",
        "`history` returns these kinds of event. An event carries those of its kind's facts that apply to it.",
        _events_table(),
    ]
    return "\n\n".join(parts)


def _contents():
    lines = []
    for heading, names in PUBLIC.items():
        links = ", ".join(f"[`{name}`](#{name})" for name in names.split())
        lines.append(f"- {heading}: {links}")
    lines.append("- [Internal operations](#internal-operations) and [events](#events)")
    return "\n".join(lines)


def _docstring(name):
    return inspect.getdoc(gateway.function_of(OPERATIONS[name]))


def _operation(name):
    schema = arguments_shown(name)
    rows = []
    for key, field in schema["properties"].items():
        default = "required" if key in schema.get("required", ()) else _default(field)
        rows.append((f"`{key}`", _type(field), default, field.get("description", "")))
    arguments = _table(("Argument", "Type", "Default", "Description"), rows) if rows else "It takes no arguments."
    return [f"### {name}", _docstring(name), arguments]


def _type(field):
    if "anyOf" in field:
        return " or ".join(_type(choice) for choice in field["anyOf"] if choice.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if "const" in field:
        return f"`{field['const']}`"
    if field["type"] == "array":
        return f"list of {_type(field['items'])}"
    if "properties" in field:
        return "object with " + ", ".join(f"`{key}`" for key in field["properties"])
    return field["type"]


def _default(field):
    default = field.get("default")
    # A number's 0 stands for "not given", and its description has the real default.
    if not default and default is not False:
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _internal_table():
    rows = []
    for caller, names in INTERNAL.items():
        rows += [(f"`{name}`", caller, _docstring(name).split("\n\n")[0]) for name in names.split()]
    return _table(("Operation", "Called by", "Description"), rows)


def _events_table():
    rows = [(f"`{kind}`", ", ".join(f"`{fact}`" for fact in facts)) for kind, facts in KINDS.items()]
    return _table(("Kind", "Facts"), rows)


def _table(headings, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])
