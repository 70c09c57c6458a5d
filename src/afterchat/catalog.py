"""Every operation, with all that a face needs to know of it. The API and `afterchat call` offer exactly these.

It loads no Django, so tools are listed, and a server is called, without that.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from afterchat.domain.vocabulary import did_you_mean, quoted
from afterchat.errors import Invalid
from afterchat.schemas import (
    agents,
    audit,
    commits,
    credentials,
    dispatch,
    files,
    harness,
    health,
    history,
    imports,
    landing,
    lookout,
    notes,
    notifications,
    overview,
    people,
    projects,
    reading,
    recall,
    records,
    releases,
    search,
    tasks,
    tidy,
    undo,
    why,
    work,
    workspace_settings,
    workspaces,
)
from afterchat.schemas.base import Args, Out


@dataclass(frozen=True)
class Tool:
    """An operation as a model meets it over MCP. A model is told no more, and each character costs every chat."""

    description: str
    # Arguments that work, but are too seldom wanted to be worth their characters in every chat.
    unlisted: tuple[str, ...] = ()
    meta: dict[str, Any] | None = None
    # Whether it may reach the network.
    reaches_out: bool = False


@dataclass(frozen=True)
class Operation:
    # Of its function, within `afterchat.ops`.
    path: str
    args: type[Args]
    result: type[Out]
    # An ordinary write destroys nothing: each edit is a revision, and a delete can be undone.
    effect: Literal["read", "write", "destructive"]
    # Whether it waits for the network or a child process, and so must never run within a transaction.
    takes_long: bool = False
    # Whether it takes as long as the store is large, so that a client waits for it without a limit.
    has_no_deadline: bool = False
    # Whether it tells by the caller's request key that it has been asked before, and so needs no receipt.
    knows_a_repeat: bool = False
    # What is found out in the caller's checkout first: git's facts, which every write gets, and with them the
    # evidence of a run, or the state of the code that a note is about.
    gathers: Literal["facts", "evidence", "code"] | None = None
    # What in its result is then compared with that checkout: commits, and with them unfinished runs' worktrees.
    compares: Literal["commits", "worktrees"] | None = None
    # Whether its result may have findings, to which that checkout adds the notes whose files are gone.
    tidies: bool = False
    # Whether its result tells how work stands, though nothing in it is compared.
    tells_of_work: bool = False
    # Whether the caller's checkout first reports its new commits, so that the index of commits is current.
    reads_commits: bool = False
    # Whether its tool is listed only to those who may use workspaces.
    needs_exec: bool = False
    # Whether a person is asked for consent. A question before each command would only teach people to say yes.
    asks_at_a_terminal: bool = True
    # Whether a client's shell must say which agent it is.
    needs_a_known_shell: bool = False
    # A function within `afterchat.ops` that adds to the result, after the write and its receipt have been committed.
    afterwards: str = ""
    # One that is called last of all if the argument `wait` is given, and returns the result in its place.
    then_waits: str = ""
    tool: Tool | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def looks(self) -> bool:
        """Whether the caller's machine first reports what has been merged, and which processes have ended."""
        return self.tells_of_work or bool(self.compares) or self.gathers == "evidence"

    @property
    def writes(self) -> bool:
        return self.effect != "read"

    @property
    def stays_with_its_caller(self) -> bool:
        """Whether a command runs it in its own process, and not in the warm one.

        Such a one would slow all others, must stop at Ctrl+C, or could not be sent again after a failure.
        """
        may_be_sent_again = self.knows_a_repeat or self.tool or not (self.writes and self.takes_long)
        return self.has_no_deadline or (self.result.is_secret and self.writes) or not may_be_sent_again


_workspace_operation = partial(Operation, takes_long=True, knows_a_repeat=True, needs_exec=True)
_ALL = (
    Operation(
        "views.briefing.briefing",
        reading.Briefing,
        reading.BriefingOut,
        "read",
        compares="commits",
        # For the readers who have no checkout.
        reads_commits=True,
        tool=Tool(
            "Call this first in a chat. Gives pinned notes, your work, news and ready tasks.",
            unlisted=("peek",),
        ),
    ),
    Operation(
        "search.finding.search",
        search.Search,
        search.Found,
        "read",
        compares="commits",
        reads_commits=True,
        tool=Tool(
            "Find tasks, comments, notes, commits and text in files, by meaning or keywords. "
            "Use it to recall a past decision, and before saving what may exist.",
            unlisted=("partial",),
        ),
    ),
    Operation(
        "views.get.get",
        reading.Get,
        reading.Got,
        "read",
        compares="worktrees",
        then_waits="views.awaiting.after_reading",
        tool=Tool(
            "Read tasks or notes in full, with links, comments and state.",
            unlisted=("wait",),
        ),
    ),
    Operation(
        "views.listing.list_items",
        reading.ListItems,
        reading.Listing,
        "read",
        compares="commits",
        tidies=True,
        tool=Tool(
            "List tasks (in queue order), notes, files and more. ready=true: what to do next. type=tidy: notes that "
            "clash.",
            unlisted=("priority", "order", "merged", "assignee"),
        ),
    ),
    Operation(
        "views.history.history",
        history.History,
        history.Events,
        "read",
        compares="worktrees",
        tool=Tool("Who did what, when and at which commit.", unlisted=("after", "until")),
    ),
    Operation(
        "actors.projects.create_project",
        projects.CreateProject,
        projects.ProjectOut,
        "write",
        tool=Tool("Start a project. First see if briefing has one."),
    ),
    Operation(
        "records.tasks.create_task",
        tasks.CreateTask,
        records.Saved,
        "write",
        tool=Tool(
            "Save work to be done, so that someone without this chat can do it.",
            unlisted=("scope",),
        ),
    ),
    Operation(
        "records.tasks.update_task",
        tasks.UpdateTask,
        records.Saved,
        "write",
        tool=Tool(
            "Edit, comment on, drop, link, move or delete a task. To do or complete one, use start_work. "
            "Replacing context, direction or acceptance needs if_revision.",
            unlisted=("after", "scope"),
        ),
        # A new status ends a claim, and its worktree's head must be on record by then.
        tells_of_work=True,
    ),
    Operation("records.several_tasks.update_tasks", tasks.UpdateTasks, tasks.UpdatedTasks, "write", tells_of_work=True),
    Operation(
        "records.notes.create_note",
        notes.CreateNote,
        records.Saved,
        "write",
        gathers="code",
        tool=Tool(
            "Remember what stays true, such as a decision and why. One point a note. When it outdates an older "
            "note, pass supersedes."
        ),
    ),
    Operation(
        "records.notes.update_note",
        notes.UpdateNote,
        records.Saved,
        "write",
        gathers="code",
        tool=Tool(
            "Add to (append), correct (old_text, new_text), link, move or delete a note. Replacing the whole "
            "body needs if_revision. For a changed decision or an answered question, create a note that "
            "supersedes it.",
            unlisted=("superseded_by",),
        ),
    ),
    Operation(
        "files.create.create_file",
        files.CreateFile,
        records.Saved,
        "write",
        takes_long=True,
        tool=Tool(
            "Store a log, document, image or archive as evidence. Pass one of text, base64, url, path or source.",
            unlisted=("encoding",),
            meta={"openai/fileParams": ["attachment"]},
            reaches_out=True,
        ),
    ),
    Operation(
        "files.update.update_file",
        files.UpdateFile,
        records.Saved,
        "write",
        tool=Tool("Rename, tag, link or delete a file."),
    ),
    Operation(
        "files.read.read_file",
        files.ReadFile,
        files.Excerpt,
        "read",
        takes_long=True,
        tool=Tool(
            "Read a stored file's lines, see an image, or list an archive. For a large one, use find. "
            "To cite, put SHOP-F4#L1-9 in a note or task."
        ),
    ),
    Operation(
        "work.start.start_work",
        work.StartWork,
        work.Runbook,
        "write",
        gathers="evidence",
        compares="commits",
        reads_commits=True,
        afterwards="recall.in_runbook.add",
        tool=Tool("Claim a task before working on it. Returns its runbook.", unlisted=("project",)),
    ),
    Operation(
        "work.log.log_work",
        work.LogWork,
        work.Logged,
        "write",
        then_waits="views.awaiting.after_asking",
        gathers="evidence",
        tool=Tool(
            "Record work on a task: a checkpoint (600 characters), decision, question, answer, or a handover, "
            "which frees it. instructions (Steps:, Checks:, Stop:) are for whoever starts it next.",
            unlisted=("wait",),
        ),
    ),
    Operation(
        "work.finish.finish_work",
        work.FinishWork,
        work.Finished,
        "write",
        # A refusal is logged, so it must not be undone together with a receipt's transaction.
        takes_long=True,
        gathers="evidence",
        reads_commits=True,
        # The refusal that it answers names `scope`.
        tool=Tool(
            "End your work on a task. completed is refused if a check of the project fails.", unlisted=("scope",)
        ),
    ),
    Operation(
        "work.review.review_work",
        work.ReviewWork,
        work.Logged,
        "write",
        needs_a_known_shell=True,
        tool=Tool(
            "Judge a task in review that another did: one verdict per acceptance criterion, with what you saw.",
            unlisted=("if_revision",),
        ),
    ),
    _workspace_operation(
        "work.workspace.create_workspace",
        workspaces.CreateWorkspace,
        workspaces.NewWorkspace,
        "write",
        afterwards="recall.in_runbook.add_for_a_workspace",
        tool=Tool(
            "Get a temporary Linux shell for exec. With task, it claims that, clones and sets up its code, and "
            "gives the runbook. With runner and directory, it is in the user's own folder.",
            unlisted=("takeover",),
        ),
    ),
    _workspace_operation(
        "work.in_workspace.exec",
        workspaces.Exec,
        workspaces.CommandOut,
        "destructive",
        asks_at_a_terminal=False,
        tool=Tool(
            "Run a bash command in a workspace. Gives the exit code and output, or a ref to follow if it "
            "outlasts wait_s. Files and background processes (cmd >log 2>&1 &) last between commands; "
            "variables do not. read_file reads WS-2:path.",
            unlisted=("close_stdin",),
            reaches_out=True,
        ),
    ),
    _workspace_operation(
        "workspaces.commands.exec_control",
        workspaces.ExecControl,
        workspaces.CommandOut,
        "destructive",
        asks_at_a_terminal=False,
        tool=Tool(
            "Wait for a command, read more of its output, send it input, or cancel it.",
            reaches_out=True,
        ),
    ),
    _workspace_operation(
        "work.in_workspace.write_workspace_file",
        workspaces.WriteWorkspaceFile,
        workspaces.Written,
        "destructive",
        asks_at_a_terminal=False,
        tool=Tool("Write a workspace's file whole (text or source), or edit it (old_text, new_text)."),
    ),
    _workspace_operation(
        "workspaces.lifecycle.destroy_workspace",
        workspaces.DestroyWorkspace,
        workspaces.WorkspaceOut,
        "destructive",
        tool=Tool(
            "End a workspace, with its processes and files. Unpushed work is first kept as a git bundle.",
            unlisted=("discard",),
        ),
    ),
    # These have no tool.
    Operation("views.briefing.preview_briefing", reading.PreviewBriefing, reading.BriefingOut, "read"),
    Operation("views.tags.list_tags", reading.ListTags, reading.TagsInUse, "read"),
    Operation("records.assignees.list_assignees", releases.ListAssignees, releases.Assignees, "read"),
    Operation("records.releasing.preview_release", releases.ReleaseTask, releases.Release, "read"),
    Operation("records.releasing.release_task", releases.ReleaseTask, releases.Release, "write"),
    Operation("views.news.catch_up", overview.CatchUp, overview.News, "read", tells_of_work=True),
    Operation("views.waiting.list_waiting", overview.ListWaiting, overview.Waiting, "read"),
    Operation("views.changes.wait_for_change", overview.WaitForChange, overview.ChangeMark, "read", takes_long=True),
    Operation(
        "views.history.validate_ledger", history.ValidateLedger, history.Validation, "read", has_no_deadline=True
    ),
    Operation("actors.projects.update_project", projects.UpdateProject, projects.ProjectOut, "write"),
    Operation("actors.projects.bind_project", projects.BindProject, projects.Bound, "write"),
    Operation("files.read.get_picture", files.GetPicture, files.Excerpt, "read", takes_long=True),
    Operation("files.transfer.sign_download", files.SignDownload, files.SignedLink, "read"),
    Operation("files.transfer.sign_upload", files.NewFile, files.SignedLink, "read"),
    Operation(
        "work.runbook.get_runbook",
        work.OnTask,
        work.Runbook,
        "read",
        gathers="facts",
        compares="commits",
        reads_commits=True,
        afterwards="recall.in_runbook.add",
    ),
    Operation(
        "recall.recall.recall", recall.Recall, recall.Recollection, "read", compares="commits", reads_commits=True
    ),
    Operation("work.contract.get_contract", work.GetContract, work.Contract, "read"),
    Operation("work.contract.check_work", work.OnTask, work.Checked, "read", gathers="evidence"),
    Operation("work.lookout.get_lookout", lookout.GetLookout, lookout.Lookout, "read"),
    Operation("work.lookout.list_deliveries", lookout.ListDeliveries, lookout.Deliveries, "read"),
    Operation("work.lookout.note_sightings", lookout.NoteSightings, lookout.Noted, "write", knows_a_repeat=True),
    Operation("search.why.why", why.Why, why.Reasons, "read", compares="commits", reads_commits=True),
    Operation("indexing.commits.get_commit_index", commits.GetCommitIndex, commits.CommitIndexOut, "read"),
    Operation(
        "indexing.commits.index_commits", commits.IndexCommits, commits.CommitIndexOut, "write", knows_a_repeat=True
    ),
    Operation("work.landing.plan_landing", landing.PlanLanding, landing.LandingPlan, "read", tells_of_work=True),
    Operation("work.landing.send_back", landing.SendBack, work.Logged, "write"),
    Operation("harness.recording.start_harness", harness.StartHarness, harness.HarnessRun, "write"),
    Operation("harness.recording.log_harness_step", harness.LogHarnessStep, harness.HarnessRun, "write"),
    Operation("harness.recording.stop_harness", harness.StopHarness, harness.HarnessRun, "write"),
    Operation("harness.recording.take_harness_round", harness.TakeHarnessRound, harness.HarnessRun, "write"),
    Operation(
        "harness.reading.list_harness_runs", harness.ListHarnessRuns, harness.HarnessRuns, "read", tells_of_work=True
    ),
    Operation("harness.reading.get_harness_run", harness.OfARun, harness.HarnessDetail, "read", tells_of_work=True),
    Operation("harness.stopping.check_harness_run", harness.CheckHarnessRun, harness.RunCheck, "read"),
    Operation("harness.stopping.request_stop", dispatch.RequestStop, dispatch.StopRequested, "write"),
    Operation(
        "harness.dispatching.get_dispatch_queue",
        dispatch.GetDispatchQueue,
        dispatch.DispatchQueue,
        "read",
        tells_of_work=True,
    ),
    Operation("harness.dispatching.get_groundwork", dispatch.GetGroundwork, dispatch.Groundwork, "read"),
    Operation("harness.dispatching.start_night", dispatch.StartNight, dispatch.Night, "write"),
    Operation("harness.dispatching.dispatch_task", dispatch.DispatchTask, harness.HarnessRun, "write"),
    Operation("harness.dispatching.end_night", dispatch.EndNight, dispatch.Account, "write", tells_of_work=True),
    Operation("harness.overruling.overrule_verdict", harness.OverruleVerdict, work.Logged, "write"),
    Operation("workspaces.approvals.list_held", workspaces.ListHeld, workspaces.HeldCommands, "read"),
    Operation(
        "workspaces.approvals.decide_command",
        workspaces.DecideCommand,
        workspaces.CommandOut,
        "write",
        takes_long=True,
        knows_a_repeat=True,
    ),
    Operation(
        "workspaces.configuring.configure_workspaces",
        workspace_settings.ConfigureWorkspaces,
        workspace_settings.WorkspaceSettings,
        "write",
    ),
    Operation("workspaces.enrolment.enroll_runner", workspaces.EnrollRunner, workspaces.Invitation, "write"),
    Operation("workspaces.enrolment.rename_runner", workspaces.RenameRunner, workspaces.RunnerOut, "write"),
    Operation(
        "workspaces.enrolment.revoke_runner", workspaces.RevokeRunner, workspaces.RunnerOut, "write", takes_long=True
    ),
    Operation("workspaces.credentials.add_credential", credentials.AddCredential, credentials.CredentialOut, "write"),
    Operation(
        "workspaces.credentials.update_credential", credentials.UpdateCredential, credentials.CredentialOut, "write"
    ),
    Operation(
        "workspaces.credentials.remove_credential", credentials.RemoveCredential, credentials.CredentialOut, "write"
    ),
    # The key's file is changed between two transactions.
    Operation(
        "workspaces.credentials.rotate_key", credentials.RotateKey, credentials.Rotated, "write", takes_long=True
    ),
    Operation(
        "notifications.channels.add_channel",
        notifications.AddChannel,
        notifications.ChannelChanged,
        "write",
        takes_long=True,
    ),
    Operation("notifications.channels.list_channels", notifications.ListChannels, notifications.Channels, "read"),
    Operation(
        "notifications.channels.try_channels",
        notifications.TryChannels,
        notifications.ChannelsTried,
        "write",
        takes_long=True,
    ),
    Operation(
        "notifications.channels.remove_channel", notifications.RemoveChannel, notifications.ChannelChanged, "write"
    ),
    Operation("maintenance.doctor.diagnose", health.Diagnose, health.Diagnosis, "read", has_no_deadline=True),
    Operation(
        "views.audit.audit", audit.Audit, audit.Audited, "read", takes_long=True, has_no_deadline=True, tidies=True
    ),
    Operation("views.tidy.tidy", tidy.Tidy, tidy.Untidy, "read", takes_long=True, tidies=True),
    Operation("records.settling.settle", tidy.Settle, tidy.Settled, "write"),
    Operation("actors.clients.enlist_client", agents.EnlistClient, agents.Enlisted, "write"),
    Operation("imports.batch.import_batch", imports.ImportBatch, imports.ImportReport, "write", takes_long=True),
    Operation("imports.matching.match_import", imports.MatchImport, imports.ImportMatch, "read"),
    Operation("imports.known.list_imported", imports.ListImported, imports.KnownRecords, "read"),
    Operation("undo.imports.list_imports", undo.ListImports, undo.Imports, "read"),
    Operation(
        "undo.imports.undo_import", undo.UndoImport, undo.ImportUndone, "write", takes_long=True, has_no_deadline=True
    ),
    Operation("imports.preview.preview_import", imports.PreviewImport, imports.ImportReport, "read"),
    Operation("actors.agents.add_agent", agents.AgentRights, agents.NewAgent, "write"),
    Operation("actors.agents.grant_agent", agents.AgentRights, agents.AgentOut, "write"),
    Operation("actors.agents.revoke_agent", agents.AgentRights, agents.AgentOut, "write"),
    Operation("actors.agents.set_agent_rights", agents.ExactRights, agents.AgentOut, "write"),
    Operation("actors.agents.list_agents", agents.ListAgents, agents.Agents, "read"),
    Operation("actors.agents.connect_app", agents.Connect, agents.AgentOut, "write"),
    Operation("undo.undo.undo_agent", undo.UndoAgent, undo.Undone, "write", takes_long=True, has_no_deadline=True),
    Operation("actors.tokens.issue_token", agents.IssueToken, agents.Issued, "write"),
    Operation("actors.tokens.revoke_token", agents.TokenOf, agents.Issued, "write"),
    Operation("actors.people.add_user", people.Roles, people.Invited, "write"),
    Operation("actors.people.grant_user", people.Roles, people.UserOut, "write"),
    Operation("actors.people.revoke_user", people.Roles, people.UserOut, "write"),
    Operation("actors.people.list_users", people.ListUsers, people.Users, "read"),
    Operation("actors.offers.list_offers", people.ListOffers, people.Offers, "read"),
    Operation("actors.offers.accept_role", people.AnswerOffer, people.OfferOut, "write"),
    Operation("actors.offers.decline_role", people.AnswerOffer, people.OfferOut, "write"),
    Operation("actors.people.sign_in_link", people.SignInLink, people.Invited, "write"),
    Operation("actors.people.set_password", people.SetPassword, people.UserOut, "write", takes_long=True),
    Operation(
        "maintenance.reindex.reindex", search.Reindex, search.Reindexed, "write", takes_long=True, has_no_deadline=True
    ),
    Operation("maintenance.purge.purge", records.Purge, records.Purged, "destructive", has_no_deadline=True),
)
OPERATIONS = {operation.name: operation for operation in _ALL}
TOOLS = {operation.name: operation.tool for operation in _ALL if operation.tool}


def find(name: str) -> Operation:
    if name not in OPERATIONS:
        hint = did_you_mean(name, OPERATIONS)
        raise Invalid(f"No operation is named {quoted(name)}.{hint} The operations are: {', '.join(OPERATIONS)}.")
    return OPERATIONS[name]
