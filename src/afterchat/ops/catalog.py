"""The list of operations. The API and `afterchat call` offer exactly these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast, get_type_hints

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import did_you_mean, quoted
from afterchat.errors import Invalid
from afterchat.ops.actors import agents, clients, offers, people, projects, tokens
from afterchat.ops.files import create, read, transfer, update
from afterchat.ops.harness import overruling, reading, recording
from afterchat.ops.imports.batch import import_batch
from afterchat.ops.imports.matching import match_import
from afterchat.ops.imports.preview import preview_import
from afterchat.ops.maintenance import doctor, purge, reindex
from afterchat.ops.records import notes, tasks
from afterchat.ops.search import finding
from afterchat.ops.undo import undo
from afterchat.ops.views import audit, briefing, changes, get, history, listing, news, waiting
from afterchat.ops.work import contract, finish, log, review, runbook, start
from afterchat.ops.workspaces import approvals, commands, configuring, credentials, enrolment, files, lifecycle
from afterchat.schemas.base import Args, Out


@dataclass
class Operation:
    function: Callable[[Caller, Any], Out]
    effect: Literal["read", "write", "destructive"]

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def args(self) -> type[Args]:
        return cast(type[Args], get_type_hints(self.function)["args"])

    @cached_property
    def result(self) -> type[Out]:
        return cast(type[Out], get_type_hints(self.function)["return"])


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation(briefing.briefing, "read"),
        Operation(briefing.preview_briefing, "read"),
        Operation(news.catch_up, "read"),
        Operation(waiting.list_waiting, "read"),
        Operation(changes.wait_for_change, "read"),
        Operation(finding.search, "read"),
        Operation(get.get, "read"),
        Operation(listing.list_items, "read"),
        Operation(history.history, "read"),
        Operation(history.validate_ledger, "read"),
        Operation(projects.create_project, "write"),
        Operation(projects.update_project, "write"),
        Operation(projects.bind_project, "write"),
        Operation(tasks.create_task, "write"),
        Operation(tasks.update_task, "write"),
        Operation(notes.create_note, "write"),
        Operation(notes.update_note, "write"),
        Operation(create.create_file, "write"),
        Operation(update.update_file, "write"),
        Operation(read.read_file, "read"),
        Operation(read.get_picture, "read"),
        Operation(transfer.sign_download, "read"),
        Operation(transfer.sign_upload, "read"),
        Operation(start.start_work, "write"),
        Operation(log.log_work, "write"),
        Operation(finish.finish_work, "write"),
        Operation(review.review_work, "write"),
        Operation(runbook.get_runbook, "read"),
        Operation(contract.get_contract, "read"),
        Operation(contract.check_work, "read"),
        Operation(recording.start_harness, "write"),
        Operation(recording.log_harness_step, "write"),
        Operation(recording.stop_harness, "write"),
        Operation(recording.take_harness_round, "write"),
        Operation(reading.list_harness_runs, "read"),
        Operation(reading.get_harness_run, "read"),
        Operation(overruling.overrule_verdict, "write"),
        Operation(lifecycle.create_workspace, "write"),
        Operation(commands.exec, "destructive"),
        Operation(commands.exec_control, "destructive"),
        Operation(files.write_workspace_file, "destructive"),
        Operation(lifecycle.destroy_workspace, "destructive"),
        Operation(approvals.list_held, "read"),
        Operation(approvals.decide_command, "write"),
        Operation(configuring.configure_workspaces, "write"),
        Operation(enrolment.enroll_runner, "write"),
        Operation(enrolment.rename_runner, "write"),
        Operation(enrolment.revoke_runner, "write"),
        Operation(credentials.add_credential, "write"),
        Operation(credentials.update_credential, "write"),
        Operation(credentials.remove_credential, "write"),
        Operation(credentials.rotate_key, "write"),
        Operation(doctor.diagnose, "read"),
        Operation(audit.audit, "read"),
        Operation(clients.enlist_client, "write"),
        Operation(import_batch, "write"),
        Operation(match_import, "read"),
        Operation(preview_import, "read"),
        Operation(agents.add_agent, "write"),
        Operation(agents.grant_agent, "write"),
        Operation(agents.revoke_agent, "write"),
        Operation(agents.set_agent_rights, "write"),
        Operation(agents.list_agents, "read"),
        Operation(agents.connect_app, "write"),
        Operation(undo.undo_agent, "write"),
        Operation(tokens.issue_token, "write"),
        Operation(tokens.revoke_token, "write"),
        Operation(people.add_user, "write"),
        Operation(people.grant_user, "write"),
        Operation(people.revoke_user, "write"),
        Operation(people.list_users, "read"),
        Operation(offers.list_offers, "read"),
        Operation(offers.accept_role, "write"),
        Operation(offers.decline_role, "write"),
        Operation(people.sign_in_link, "write"),
        Operation(people.set_password, "write"),
        Operation(reindex.reindex, "write"),
        Operation(purge.purge, "destructive"),
    )
}


def find(name: str) -> Operation:
    if name not in OPERATIONS:
        hint = did_you_mean(name, OPERATIONS)
        raise Invalid(f"No operation is named {quoted(name)}.{hint} The operations are: {', '.join(OPERATIONS)}.")
    return OPERATIONS[name]
