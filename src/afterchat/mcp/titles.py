"""What a client shows its user of each tool. No model is told any of it."""

TITLES = {
    "briefing": "Get the briefing",
    "search": "Search",
    "get": "Read tasks or notes",
    "list_items": "List tasks, notes or files",
    "history": "Read the history",
    "create_project": "Create a project",
    "create_task": "Create a task",
    "update_task": "Update a task",
    "create_note": "Save a note",
    "update_note": "Update a note",
    "create_file": "Store a file",
    "update_file": "Update a stored file",
    "read_file": "Read a file",
    "start_work": "Start a task",
    "log_work": "Log work",
    "finish_work": "Finish a task",
    "review_work": "Review a task",
    "create_workspace": "Create a workspace",
    "exec": "Run a command",
    "exec_control": "Follow or cancel a command",
    "write_workspace_file": "Write a file in a workspace",
    "destroy_workspace": "Destroy a workspace",
}
# What a slow call waits for, until its operation says more. One that runs on another machine says no more.
WAITS = {
    "create_file": "the file to be stored and read",
    "read_file": "the file to be read",
    "finish_work": "the checks of the work",
    "create_workspace": "the workspace to be ready",
    "exec": "the command",
    "exec_control": "the command",
    "write_workspace_file": "the file to be written",
    "destroy_workspace": "the workspace's work to be kept, and for its end",
}
