"""What lies behind a file. Each item begins a line with its ref or its hash, and no other line does."""

from afterchat.messages import Arg, say, worded
from afterchat.render import commits, lines, lists
from afterchat.render.forms import text_form
from afterchat.schemas.why import Reasons


@text_form
def reasons(result: Reasons) -> str:
    span = f"{result.line}" if result.line == result.last_line else f"{result.line}-{result.last_line}"
    place = lines.clip(result.path, 500) + (f":{span}" if result.line else "")
    if result.path == ".":
        place = "the repository"
    earlier = f"earlier {lines.listed(result.earlier_paths, 600)}" if result.earlier_paths else None
    what = "this line" if result.line == result.last_line else "these lines"
    sections = [
        (f"Commits that changed {what}", list(map(commits.hit, result.line_commits)), len(result.line_commits)),
        ("Notes", list(map(lists.hit, result.notes)), result.note_count),
        ("Tasks", list(map(lists.hit, result.tasks)), result.task_count),
        (
            "Other commits of the file" if result.line_commits else "Commits",
            list(map(commits.hit, result.commits)),
            result.commit_count,
        ),
    ]
    if not any(blocks for _, blocks, _ in sections):
        return "\n".join([f"No note, task or commit {lines.scope(result.project)} is about {place}.", *result.notices])
    text = [f"Behind {place}{lines.aside(earlier)}, {lines.scope(result.project)}:"]
    for heading, blocks, total in sections:
        if blocks:
            text += ["", f"## {heading}" + (f" ({len(blocks)} of {total:,})" if total > len(blocks) else ""), *blocks]
    notices = list(result.notices)
    if any(total > len(blocks) for _, blocks, total in sections):
        notices.append(worded(say("For more, raise {}.", Arg("limit"))))
    return "\n".join([*text, *([""] if notices else []), *notices])
