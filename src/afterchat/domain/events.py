"""The ledger's closed list of kinds, and the typed facts that each may carry.

No fact is prose. A kind and its facts are never removed or renamed: stored events are checked against them when read.
A new kind needs an empty migration, so that an older version refuses a store that may hold one.
"""

import re
from collections.abc import Callable, Mapping
from typing import get_args

from afterchat.domain import citations, harness_words, refs, workspace_refs
from afterchat.domain.landing import CAUSES
from afterchat.domain.profiles import PROFILES
from afterchat.domain.tiers import TIERS
from afterchat.domain.vocabulary import NOTE_KINDS, OUTCOMES, PROOFS, RELATIONS, SOURCES, STATUSES

Check = Callable[[object], bool]
_SCORE = r"[a-z][a-z0-9_-]{0,29}=(10|[0-9])"


def _matching(pattern: str) -> Check:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(check(item) for item in value)


def _one_of(*words: str) -> Check:
    return lambda value: value in words


def _is_int(value: object) -> bool:
    return type(value) is int


def _are_scores(value: object) -> bool:
    return isinstance(value, dict) and all(re.fullmatch(_SCORE, f"{name}={score!r}") for name, score in value.items())


_FACTS: dict[str, Check] = {
    **dict.fromkeys(("revision", "reverted_to", "entry", "member", "size", "first", "last", "steps_from"), _is_int),
    **dict.fromkeys(("exit_code", "duration_ms", "judged_revision", "passed", "unmet", "unobserved"), _is_int),
    **dict.fromkeys(("run", "round", "event", "part_of", "cost_millionths", "criterion"), _is_int),
    **dict.fromkeys(("night", "until", "done", "landed", "in_review", "parked", "not_attempted"), _is_int),
    **dict.fromkeys(("not_passed", "unobservable"), _list_of(_is_int)),
    **dict.fromkeys(("imported", "exec", "dispatch", "partial", "reverted"), lambda value: value is True),
    **dict.fromkeys(("reads_all", "uncommitted", "required", "edited", "native"), lambda value: type(value) is bool),
    **dict.fromkeys(("digest", "revision_digest", "note_digest"), _matching("[0-9a-f]{64}")),
    **dict.fromkeys(("fields", "failed"), _list_of(_matching("[a-z_]{1,20}"))),
    **dict.fromkeys(("agent", "user", "holder", "takeover", "resumed_from"), _matching(refs.ACTOR_NAME)),
    **dict.fromkeys(("allowed", "disallowed"), _list_of(_matching(refs.ACTOR_NAME))),
    **dict.fromkeys(("write", "read", "admin", "writer", "reader"), _list_of(_matching(refs.KEY))),
    **dict.fromkeys(("commit", "tree"), _matching(refs.OBJECT_ID)),
    **dict.fromkeys(("output", "question"), _matching(rf"{refs.KEY}-[NF][0-9]+")),
    **dict.fromkeys(("tier", "tier_before"), _one_of(*TIERS)),
    "masked": _list_of(_matching("[0-9a-f]{64}")),
    "status": _one_of(*STATUSES),
    "kind": _one_of(*NOTE_KINDS),
    "relation": _one_of(*RELATIONS),
    "range": _matching(citations.RANGE),
    "source": _one_of(*SOURCES),
    "profile": _one_of(*PROFILES),
    "outcome": _one_of(*OUTCOMES),
    "proof": _one_of(*PROOFS),
    "result": _one_of("pass", "fail", "unobserved"),
    "cause": _one_of(*CAUSES),
    "ran_in": _one_of("checkout", "workspace"),
    "scores": _are_scores,
    "workspace": _matching(workspace_refs.WORKSPACE),
    "executor": _one_of("sandbox", "container", "native"),
    "why": _one_of("destroyed", "expired", "revoked", "failed"),
    "command": _matching(workspace_refs.COMMAND),
    "decided_by": _one_of("rule", "classifier", "person"),
    "runner": _matching(workspace_refs.RUNNER),
    "runners": _list_of(_matching(workspace_refs.RUNNER)),
    "credential": _matching(workspace_refs.CREDENTIAL),
    "credentials": _list_of(_matching(workspace_refs.CREDENTIAL)),
    "key": _matching("[0-9a-f]{32}"),
    "note": _matching(rf"{refs.KEY}-N[0-9]+"),
    "mode": _one_of(*get_args(harness_words.Mode)),
    "step": _one_of(*get_args(harness_words.Step)),
    "progress": _one_of(*harness_words.PROGRESS),
    "stop": _one_of(*get_args(harness_words.Why)),
    "ending": _one_of(*get_args(harness_words.NightEnding)),
}

# An event of work stands for all that was written with it: its entry, its note, and the task's new status.
_ENTRY, _MOVED = ("entry", "digest"), ("status", "revision", "revision_digest")
_PROVED = ("outcome", "uncommitted", "tree", "exit_code", "duration_ms", "ran_in", "output", "workspace")
_JUDGED = ("passed", "unmet", "unobserved", "not_passed", "scores")
_TALLIED = ("done", "landed", "in_review", "parked", "not_attempted", "duration_ms", "cost_millionths")
WORK_KINDS: dict[str, tuple[str, ...]] = {
    "task_started": (*_MOVED, "profile", "takeover", "resumed_from"),
    "checkpoint": _ENTRY,
    "decision": ("note_digest",),
    "question_opened": ("note_digest",),
    "question_resolved": ("note_digest", "question"),
    "handover": _ENTRY,
    "task_finished": (*_ENTRY, *_MOVED, *_PROVED, "proof"),
    "finish_refused": (*_PROVED, "failed"),
    "review": (*_ENTRY, *_MOVED, "result", "judged_revision", "commit", "tree", *_JUDGED),
    # `commit` is the main branch's, with which the work was merged.
    "land_refused": (*_ENTRY, *_MOVED, "cause", "commit", "output"),
}

KINDS: dict[str, tuple[str, ...]] = {
    "project_created": (),
    "project_updated": ("fields",),
    "project_bound": (),
    "task_created": ("revision", "digest", "status", "imported"),
    "task_updated": ("revision", "digest", "status", "fields", "reverted_to", "imported"),
    "task_reordered": (),
    "task_released": ("judged_revision",),
    "note_created": ("revision", "digest", "kind", "imported"),
    "note_updated": ("revision", "digest", "kind", "fields", "reverted_to", "imported"),
    "file_created": ("revision", "digest", "size", "source", "imported"),
    "file_updated": ("revision", "digest", "fields", "imported"),
    "commented": ("entry", "digest", "imported"),
    "linked": ("relation", "member", "range", "imported"),
    "unlinked": ("relation", "range", "imported"),
    "shelved": ("tier", "tier_before"),
    "paths_named": (),
    # The target is the note beside which it is kept. With none, it is kept although its files are gone.
    "kept": (),
    "unkept": (),
    "moved": ("imported",),
    "deleted": ("imported",),
    "restored": ("imported",),
    # `masked` vouches for each text in which a secret was masked, by a digest of what was recorded and what is left.
    "purged": ("entry", "masked"),
    **WORK_KINDS,
    "instructions": _ENTRY,
    "scope_widened": (),
    # The actor is whoever first saw it from a checkout. `imported` is for a finish from before these were recorded.
    "task_merged": ("commit", "imported"),
    "task_unmerged": ("commit", "reverted"),
    "review_required": ("required",),
    "check_overridden": ("status",),
    **dict.fromkeys(
        ("agent_added", "agent_granted", "agent_revoked"),
        ("agent", "write", "read", "reads_all", "exec", "dispatch", "credentials", "runners"),
    ),
    **dict.fromkeys(("user_added", "user_granted", "user_revoked"), ("user", "admin", "writer", "reader", "exec")),
    **dict.fromkeys(
        ("role_offered", "role_accepted", "role_declined", "role_withdrawn"), ("user", "admin", "writer", "reader")
    ),
    **dict.fromkeys(("token_issued", "token_revoked"), ("holder",)),
    **dict.fromkeys(("sign_in_link_issued", "password_set"), ("user",)),
    # The agent's events on this record from `first` to `last` were reversed by those from `steps_from` to this one.
    # With `partial`, some are left for a later undo.
    "undone": ("agent", "first", "last", "steps_from", "partial"),
    "workspace_created": ("workspace", "executor", "credentials", "runner"),
    "workspace_ended": ("workspace", "why"),
    "workspaces_configured": ("fields", "native"),
    # `user` is the person whose workspace it is.
    **dict.fromkeys(("command_held", "command_refused", "command_approved"), ("command", "decided_by", "user")),
    **dict.fromkeys(("credential_added", "credential_updated"), ("credential", "fields", "allowed", "disallowed")),
    "credential_removed": ("credential",),
    "key_rotated": (),
    **dict.fromkeys(("channel_added", "channel_removed"), ("key", "user")),
    # A run is known by the number of the event that started it. A cost is in millionths of a US dollar.
    "harness_started": ("key", "mode", "agent", "part_of"),
    "harness_step": (
        *("run", "step", "progress", "round", "agent", "event", "night"),
        *("duration_ms", "cost_millionths", "exit_code", "note", "unobservable", "edited"),
    ),
    # `until` is when a usage limit is reset, in seconds since 1970.
    "harness_stopped": ("run", "stop", "night", "until"),
    "harness_taken": ("run", "round"),
    # A dispatcher's night is known by the number of the event that started it.
    "dispatch_started": ("key",),
    "dispatch_resumed": ("night",),
    # It has done what it could, and waits for more.
    "dispatch_idle": ("night", *_TALLIED),
    "dispatch_stopped": ("night", "ending", *_TALLIED),
    "task_dispatched": ("night", "run", "agent"),
    "stop_requested": ("night", "run"),
    "verdict_overruled": ("event", "criterion", "result", "note"),
    **dict.fromkeys(("runner_invited", "runner_enrolled", "runner_renamed", "runner_revoked"), ("runner",)),
}

LANDINGS = ("task_merged", "task_unmerged")
# The event that records each kind of entry.
ENTRY_EVENTS = {"comment": "commented", "finish": "task_finished", "landing": "land_refused"} | {
    kind: kind for kind in ("checkpoint", "handover", "review", "instructions")
}


def fault(kind: str, facts: object) -> str | None:
    """Say why this kind and these facts make no valid event, or give None if they do."""
    if kind not in KINDS:
        return f"its kind {kind!r} is unknown"
    if not isinstance(facts, Mapping):
        return "its facts are not an object"
    for name, value in facts.items():
        if name not in KINDS[kind] or not _FACTS[name](value):
            return f"its fact {name!r} does not fit the kind {kind}"
    return None
