"""Commits, and what lies behind a file. A commit begins its line with its short hash."""

from afterchat.domain.times import age
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.commits import CommitHit, CommitIndexOut, CommitItem, CommitOut
from afterchat.text.plurals import counted

_HIT_CHARS = 310
_TASKS_IN_A_LINE = 3


def line(commit: CommitItem, *, with_project: bool = False) -> str:
    remarks = [age(commit.time)]
    if commit.tasks:
        remarks.append("for " + ", ".join(task.ref for task in commit.tasks[:_TASKS_IN_A_LINE]))
    if with_project:
        remarks.append(f"in {commit.project}")
    title = lines.clip(commit.title, 100) or "(no message)"
    return f"{commit.ref} [commit] {title}{lines.aside('; '.join(remarks))}"


def hit(commit: CommitHit, *, with_project: bool = False) -> str:
    first = line(commit, with_project=with_project)
    room = _HIT_CHARS - len(first) - len("\n  > ")
    return f"{first}\n  > {lines.clip(commit.snippet, room)}" if commit.snippet else first


def whole(commit: CommitOut) -> str:
    by = f"by {lines.clip(commit.author, 100)}, {lines.when(commit.time)}"
    title = "A person erased its message from the index." if commit.purged else commit.title
    sections = [f"{commit.ref} [commit] {title}\n{commit.hash} in {commit.project}, {by}", commit.body]
    if commit.tasks:
        named = (f"  {task.ref} [{task.status}] {lines.clip(task.title, lines.TITLE_WIDTH)}" for task in commit.tasks)
        sections.append("\n".join(["## Tasks that it names", *named]))
    if commit.paths:
        changed = [f"  {lines.clip(path, 500)}{_renamed(commit, path)}" for path in commit.paths]
        if rest := commit.path_count - len(changed):
            changed.append(f"  And {rest:,} more, which `git show --stat {commit.ref}` lists.")
        sections.append("\n".join([f"## {counted(commit.path_count, 'path')} changed", *changed]))
    return "\n\n".join(filter(None, sections))


def _renamed(commit: CommitOut, path: str) -> str:
    earlier = commit.renamed_from.get(path)
    return f" (was {lines.clip(earlier, 500)})" if earlier else ""


@text_form
def index(result: CommitIndexOut) -> str:
    if not result.project:
        return "Commits are indexed only from a checkout that is bound to a project."
    return (
        f"{result.project} has {counted(result.commits, 'commit')} indexed{', and lacks more' if result.gaps else ''}."
    )
