"""Messages in the words of the command line."""

import re

_QUOTED = re.compile(r"""((?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w))""")
_WORDS = {
    "Pass project (": "Pass --project (",
    "Use update_task": "Use `afterchat task`",
    "Use update_note": "Use `afterchat note`",
    "Use update_file": "Use `afterchat file`",
    "Read it with get": "Read it with `afterchat show`",
    "update it with deleted=false": "see the restore command",
    "with create_workspace": "with `afterchat workspace add`",
    "exec_control: ref=": "afterchat workspace follow ",
    ", offset=": " --offset ",
    "follow it with exec_control": "follow it",
    "with exec_control": "with `afterchat workspace cancel`",
    "ask your user to run": "run",
    "create_file with source=": "afterchat file add ",
    "pass workspace=": "pass --workspace ",
    "with exec": "with `afterchat workspace exec`",
    "with create_file": "with `afterchat file add`",
    "Have your user start": "Start",
    "Have your user wake": "Wake",
    "ass runner,": "ass --runner,",
    "Pass task, to": "Pass --task, to",
    "Pass task, or": "Pass --task, or",
    "start_work and takeover=true": "`afterchat start --takeover`",
    "takes scores=": "takes --scores ",
    "takeover=true": "--takeover",
    "start_work": "`afterchat start`",
    "finish_work": "`afterchat finish`",
    "review_work": "`afterchat review`",
    "Pass question_ref, one of": "Put its ref first, one of",
    "and a next_action": "and --next",
    "needs why": "needs --why",
    "needs next_action": "needs --next",
    "and next_action": "and --next",
    "needs a summary": "needs --summary",
    "with tier=desk": "with `afterchat note edit REF --tier desk`",
    "tier=": "--tier ",
    " if_revision": " --if-revision",
    " old_text": " --old-text",
    " new_text": " --new-text",
    " blocked_by": " --blocked-by",
}


def in_our_words(message: str) -> str:
    """The operations name their arguments as the tools do. What they quote is the user's, and stays."""
    pieces = _QUOTED.split(message)
    for theirs, ours in _WORDS.items():
        pieces[::2] = [one.replace(theirs, ours) for one in pieces[::2]]
    return "".join(pieces)
