"""Where a task stands on Today, which has a place for what waits, for a dispatcher's account, and for other work."""

from typing import Any

from afterchat.render import dispatch
from afterchat.schemas.dispatch import Account
from afterchat.schemas.history import Story
from afterchat.schemas.overview import News, Waiting


def arranged(news: News, waiting: Waiting, groups: dict[str, list[Story]], headings: dict[str, str]) -> dict[str, Any]:
    """Give the accounts, stories and changes, with each of a dispatcher's tasks in only one place."""
    stories = {story.task.ref: story for story in news.stories}
    on_slips = tasks_on_slips(news, waiting)
    # Work on a task that the dispatcher has not attempted is somebody else's, and so is its story.
    placed = {task.ref for task in waiting.stalled}
    placed |= {one.task.ref for account in news.accounts for one in account.tasks if one.outcome != "not_attempted"}
    own_stories = stories.keys() - placed
    left = {name: [story for story in found if story.task.ref in own_stories] for name, found in groups.items()}
    placed |= {one.task.ref for account in news.accounts for one in account.tasks}
    return {
        "accounts": [(account, _outcomes(account, stories, on_slips, own_stories)) for account in news.accounts],
        "groups": [(name, headings[name], found) for name, found in left.items() if found],
        "changes": [one for one in news.changes if one.ref not in placed],
    }


def tasks_on_slips(news: News, waiting: Waiting) -> set[str]:
    """Name the tasks that stand under "Waits on you". A parked task's question stands there for the task."""
    asking = {question.task for question in waiting.questions}
    return {task.ref for task in (*waiting.stalled, *waiting.reviews)} | {ref for ref in _parked(news) if ref in asking}


def other_parked(news: News, shown: set[str]) -> int:
    """Count the parked tasks that are not among those shown."""
    return sum(one.counts.get("parked", 0) for one in news.accounts) - len(_parked(news) & shown)


def _parked(news: News) -> set[str]:
    return {one.task.ref for account in news.accounts for one in account.tasks if one.outcome == "parked"}


def _outcomes(account: Account, stories: dict[str, Story], on_slips: set[str], below: set[str]) -> list[dict[str, Any]]:
    found = []
    for outcome, heading, told, more in dispatch.by_outcome(account):
        refs = [one.task.ref for one in told]
        found.append(
            {
                "name": outcome,
                "heading": heading,
                "count": account.counts[outcome],
                "rows": [(one, stories.get(one.task.ref)) for one in told if one.task.ref not in on_slips | below],
                "waiting": [ref for ref in refs if ref in on_slips],
                "below": [ref for ref in refs if ref in below - on_slips],
                "more": more,
            }
        )
    return found
