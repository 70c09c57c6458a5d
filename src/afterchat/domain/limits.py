"""The limits that users meet. docs/limits.md has a row for each: the comment on its line, under its `##` heading."""

## Records
TITLE_CHARS = 500  # A title, on one line; the text of `find`
TEXT_BYTES = 1024 * 1024  # A text in UTF-8: a body, context, direction, reason, comment, or all criteria together
CRITERIA = 200  # Criteria of a task
TAGS = 100  # Tags of a record
TAG_CHARS = 100  # A tag. It is stored in lower case
REFS = 200  # Refs or scope paths in one argument; new citations in one write
# They change in one transaction, which other writers must be able to wait for.
TASKS_AT_ONCE = 500  # Tasks that one command or one selection changes
REF_CHARS = 4000  # A ref or a citation
NOTE_PATHS = 50  # Paths that a note names

## Requests
PAGE_ITEMS = 1000  # Items on a page of a list or of history
RESULT_CHARS = 20_000  # An MCP answer. A cursor gives the rest
RESOURCES_PAGE = 50  # Records on a page of MCP's list of resources
PROGRESS_S = 1  # Between two progress notifications of a slow call over MCP
# Room for a task whose every text is at its limit and written in JSON's longest escapes.
REQUEST_BYTES = 32 * 1024 * 1024  # An HTTP request other than an upload
# An import's fullest batch has a third as many.
REQUEST_VALUES = 200_000  # JSON keys and values in a request
OUTLINE_VALUES = 2_000_000  # The same, in the outline of an import
# Both are well inside the minute after which MCP clients give up on a call.
LOCK_WAIT_S = 30  # Waiting for another writer
CALL_S = 45  # All the waits of one call that stores a file or finishes work

## Search
QUERY_CHARS = 2000  # A query
SEARCH_HITS = 100  # Hits of a search
# Embedding this much takes about a minute.
MEANING_BYTES = 2 * 1024**2  # The part of a file's text that semantic search covers

## Commits
COMMIT_MESSAGE_CHARS = 20_000  # A commit's message. The rest is left out, and the stored text says so
COMMIT_PATHS = 2000  # Paths that are stored of one commit
COMMIT_PATH_CHARS = 500  # One of these paths. A longer one is left out
COMMIT_PARENTS = 100  # Parents of a merge that are followed
COMMIT_TIPS = 2000  # Branches and worktrees of a clone whose commits are indexed, the latest first
COMMIT_BATCH = 250  # Commits in one `index_commits`
# Embedding so many takes about ten minutes.
COMMITS_BY_MEANING = 10_000  # A project's newest commits, which semantic search covers. Keyword search covers all
CLONES = 100  # Clones of a project whose commits are kept, the latest used first
CLONE_DAYS = 30  # How long a clone that is not used keeps commits that no other clone has

## The briefing
BRIEFING_BYTES = 8000  # A briefing
PAGE_BYTES = 3000  # A project's pinned page
GLOBAL_PAGE_BYTES = 1000  # The pinned page of `GLOBAL`
DESK_ENTRIES = 15  # Entries of the desk in a briefing
DESK_DAYS = 45  # How long an untouched record stays on the desk
START_TOKENS = 18_000  # The audit's budget for a client's start-up, in tokens

## Tidying
TIDY_NOTES = 5000  # Notes that one `tidy` compares; notes whose files it looks for
TIDY_RECENT_NOTES = 500  # Notes that the Memory page compares, or `tidy` with `recent_only`
TIDY_GROUP = 10  # Notes in one finding
NEWER_AMONG = 1000  # A project's latest decisions, and as many rules and constraints, that a hit is compared with

## Recall
RECALLED = 3  # Records that are recalled for a prompt, a file or a runbook
RECALL_CHARS = 2000  # Their text together
RECALL_QUERY_CHARS = 1500  # What is searched for of a prompt or a task. More would only slow the model
DECISION_PATHS = 8  # Files that a decision gets from its task's changes
OPENED_AFTER_S = 3600  # How soon a record must be opened, for the audit to count that as following its offer

## Work
CHECKPOINT_CHARS = 600  # A checkpoint
LOOSE_ENDS = 50  # Tasks in `loose_ends` of one finish; `files` of a new workspace
VERIFY_OUTPUT_BYTES = 8 * 1024**2  # The verify command's stored output: its start and its end
# It leaves time to store the output and finish.
VERIFY_WAIT_S = 30  # How long `finish_work` waits for the verify command
KEPT_PASS_S = 3600  # How long a pass of the verify command serves after a finish was refused for something else
SUBTASKS = 200  # `subtasks` in one `create_task`, on all levels together
RECOGNISED_FILES = 200  # Changed files by which a task's code is recognised after a squash
WATCHED_MERGES = 200  # Merged tasks checked for a revert in a clone whose main branch is unlike any seen before
DIFF_BYTES = 1024**2  # The diff that is kept of a finish. Its longest files are cut first, and it says by how much
DIFF_FILES = 1000  # Files of that diff
DIFF_FILE_BYTES = 4 * 1024**2  # A file that is compared for it. A larger one is only named, as a binary one is
ASKING_ORIGIN_S = 5  # For a workspace's origin to say at a finish whether it has the commit
ASKING_REMOTE_S = 30  # For a remote to list its branches to `land`
LANDING_FETCH_S = 300  # For `land` to fetch a branch
LANDING_RUNS = 5000  # The latest runs on unmerged tasks whose commits `land` looks for beneath a task
LOOKED_PATHS = 5000  # New commits, or files changed, on the main branch since a clone last looked. More count as unlike

## Dispatch
JOBS = 64  # `--jobs` of one dispatcher
STOP_DETAIL_CHARS = 500  # What is kept of the error that stopped a run
LANDING_TRIES = 3  # Landings of one task that may be refused before it is parked
KILLS_IN_A_ROW = 3  # Kills during one step before its task is parked
SILENT_RUN_S = 3 * 3600  # Silence after which a run on another machine can be replaced, by releasing its task
NIGHT_GAP_S = 12 * 3600  # A dispatcher that is started again within this time continues its night and its budgets
TOLD_NIGHTS = 50  # The latest nights that a summary looks at
WAITING_NIGHTS = 3  # A project's latest nights, whose queues Today checks for tasks that need a release
WAITING_RELEASES = 100  # Tasks at the head of those queues that Today checks

## Files
FILE_BYTES = 1024**3  # A file
INLINE_BYTES = 20 * 1024**2  # A file given as `text` or `base64`; a workspace's file read, edited or written as text
URL_BYTES = 100 * 1024**2  # A file from a URL
FETCH_S = 40  # Fetching a URL
NAME_CHARS = 255  # A file's name
MEMBERS = 10_000  # Members of an archive
UNPACKED_BYTES = 2 * 1024**3  # An archive, unpacked
EXTRACTION_MEMORY = 2 * 1024**3  # Memory for extracting a file's text (enforced on Linux)
EXTRACTION_S = 300  # Time for extracting a file's text
PICTURE_PIXELS = 1568  # Pixels on a side of an image, as a model gets it
# In base64 this stays under the megabyte at which some clients refuse a result.
PICTURE_BYTES = 700_000  # An image, as a model gets it
SIGNED_LINK_S = 15 * 60  # How long a signed link works

## Imports
IMPORT_BYTES = 256 * 1024**2  # A source. A larger one is refused
IMPORT_RECORDS = 100_000  # Records of a source other than beads. More are refused
IMPORT_FILES = 20_000  # Markdown files in a folder. More are refused before any is read
IMPORT_FOLDER_ENTRIES = 200_000  # Entries in a folder. More are refused before any is read
IMPORT_DEPTH = 32  # Levels of folders. Deeper ones, and symbolic links, are skipped
FRONT_MATTER_CHARS = 64 * 1024  # Front matter. A longer one is kept as it was typed
IMPORT_BATCH = 200  # Records in one `import_batch`, and as many comments and links
IMPORTS_LISTED = 20  # Imports in one answer of `list_imports`

## Workspaces
WORKSPACE_MINUTES = 24 * 60  # A workspace's time, by default
MOST_WORKSPACE_MINUTES = 7 * 24 * 60  # The most for `ttl_minutes` and for `timeout_s`
WORKSPACE_FILE_BYTES = 100 * 1024**2  # A workspace's file, to save it; the bundles of its unpushed work
WORKSPACE_OUTPUT_BYTES = 100 * 1024**2  # A workspace's output. That of the oldest commands is dropped first
CLONE_MINUTES = 30  # A task's clone and setup get this much more than the project's time limit
BOUND_CREDENTIALS = 20  # Credentials of a workspace
SECRET_BYTES = 64 * 1024  # A secret
ENROLMENT_S = 10 * 60  # How long a runner's enrolment token works

## Commands in a workspace
COMMANDS = 10_000  # Commands of one workspace, in all
RUNNING_COMMANDS = 32  # Commands of one workspace, at a time
# Linux takes 128 KB for one variable, and a command is handed over as one.
COMMAND_BYTES = 100_000  # A command; `env`; `secret_env`. A call's input is one text
VARIABLES = 100  # Variables in `env`; in `secret_env`
EXEC_WAIT_S = 15  # `wait_s`, by default
MOST_EXEC_WAIT_S = 40  # The most for `wait_s`
EXEC_TIMEOUT_S = 30 * 60  # `timeout_s`, by default
OUTPUT_HEAD_BYTES = 7 * 1024**2  # What is kept of the start of a command's output
OUTPUT_TAIL_BYTES = 1024**2  # What is kept of its end
PRINTED_BYTES = 256 * 1024**2  # What a command, or a role of the harness in one turn, may print before it is killed
CLASSIFIER_S = 10  # The risk classifier's time. After it, a person is asked

## Previews
PREVIEW_LINK_S = 60  # How long the link that opens a preview works, once
PREVIEW_COOKIE_S = 12 * 3600  # How long a preview then stays open
PREVIEW_REQUEST_BYTES = 1024**2  # A request's body
PREVIEW_RESPONSE_BYTES = 20 * 1024**2  # A response
PREVIEW_S = 30  # A response's time
PREVIEW_REQUESTS = 6  # Requests at a time to one workspace, on each node. Others wait
PREVIEW_REQUESTS_OF_A_NODE = 18  # Requests at a time to all workspaces, on each node

## Notifications
CHANNELS = 10  # Channels of one person
CHANNEL_CHARS = 4000  # A channel's address or command
NOTIFY_QUIET_S = 5  # How long nothing more must happen before a burst is sent
NOTIFY_BURST_S = 30  # How long a continuing burst is held back
NOTIFY_ITEMS = 100  # Items in a message's JSON. The rest are counted
NOTIFY_TEXT_CHARS = 300  # What a message quotes of a question, a title, an error or a held command
NOTIFY_SEND_S = 20  # One attempt to send
NOTIFY_RETRY_S = 10  # The pause before the first retry. It doubles with each failure
NOTIFY_LONGEST_RETRY_S = 15 * 60  # The longest pause between retries
NOTIFY_LAST_S = 30  # How long an exiting process keeps sending
NOTIFY_WARM_S = 3600  # How long after its last call the warm process stays for an unsent message
ANSWER_WAIT_S = 40  # How long one call waits for an answer. A larger `wait` counts as this
WAITING_CALLS = 16  # Calls that wait for an answer in one process. Further ones return at once

## Signing in
PASSWORD_CHARS = 1000  # A password
SIGN_IN_LINK_S = 24 * 3600  # How long a sign-in link works
# It may end up in a service's log.
FIRST_LINK_S = 3600  # How long the link that `serve` prints works
FORM_BYTES = 256 * 1024  # A request's body without a token or a session
CLIENT_METADATA_BYTES = 16 * 1024  # An OAuth client's metadata

## Rates
SIGN_INS_OF_A_NAME_FROM_AN_ADDRESS = "5 per 15 minutes"  # Attempts at a password, for one name from one address
SIGN_INS_FROM_AN_ADDRESS = "30 per 15 minutes"  # Attempts at a password, from one address
SIGN_INS_OF_A_NAME = "50 per hour"  # Attempts at a password, for one name. A sign-in link works regardless
REGISTRATIONS_FROM_AN_ADDRESS = "30 per hour"  # Registrations of OAuth clients, from one address
REGISTRATIONS = "1000 per day"  # Registrations of OAuth clients, in all

## The web app
# Formatting a longer one would take seconds.
MARKDOWN_CHARS = 100_000  # A text that is formatted as Markdown. A longer one is shown as it was written


def in_words(size: int) -> str:
    for unit, name in ((1024**3, "GB"), (1024**2, "MB"), (1024, "KB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return "1 byte" if size == 1 else f"{size} bytes"
