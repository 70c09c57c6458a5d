"""Slow tests that repeat another on a second database, face, client or executor. Only `--thorough` runs them.

Each is the pattern of a test's id. They are left out so that CI stays well under its 30 minutes on two slow cores.
"""

import re

_ANYWHERE = (
    r"test_boundary.py::test_nothing_is_written.*\[(remote|command|MCP over stdio)",
    r"workspaces/test_contract.py.*\[laptop-(native|container)",
    r"test_resuming.py::test_killed_at_every_write.*\[before",
    r"test_commands.py::test_the_real_backlog",
    r"test_main_job.py::.*long_queue",
    r"test_connect.py::test_connecting_twice.*\[(codex|gemini|opencode|cursor|vscode|vibe)",
    r"workspaces/test_contract.py::test_(an_endless|a_crash|processes_last|a_path_means).*\[server-native",
    r"bench/test_goals.py::test_so_are_those_in_workspaces",
    r"test_revocations.py::test_(nothing_that.*\[delete|nor_does_a_session.*\[damage|an_agent_that_went)",
    r"test_purging_backups.py::test_(the_copy_from_before_an_upgrade.*\[0004|a_restore_does_not.*\[damaged|a_copy_that)",
    r"test_daily_backups.py::test_(a_long_lived.*\[arguments[12]|nor_does_one_that|old_copies)",
)
_ON_SQLITE = (
    r"api/test_fuzzing.py",
    r"test_indexer.py::test_several_servers",
    r"test_filters_apply_before_the_nearest",
    r"test_revocations.py::test_(nothing_that.*\[forget|a_revocation_outlasts)",
    r"test_purging_backups.py::test_(another_comment|nor_does_a_merge)",
)
_ON_POSTGRES = (
    r"test_boundary.py::test_(nothing_is_written|nor_through)",
    r"test_indexer.py::(?!test_several_servers)",
    r"tests/(oauth|runner)/",
    r"workspaces/test_(contract|proof|create_workspace).py",
    r"test_a_chat_does_the_work.py|test_main_job.py|api/test_routes.py|memory/test_audit.py|test_finish_work.py",
    r"test_stored_samples.py.*\[000[2-7]",
    r"schemas/test_arguments.py::test_any_arguments|workspaces/test_risk.py|harness/test_rounds.py",
    r"files/test_(create|read)_file.py|work/test_log_work.py|actors/test_people.py",
    r"test_restoring.py::test_(a_backup_has_every_row|a_damaged_copy)|test_a_stored_backup",
    r"test_revocations.py::test_(nor_does_a_session|with_no_store)|test_purging_backups.py::test_it_reaches_the_copy",
)


def is_a_repeat(test_id, *, on_postgres, is_alone):
    here = _ON_POSTGRES if on_postgres else () if is_alone else _ON_SQLITE
    return any(re.search(one, test_id) for one in (*_ANYWHERE, *here))
