"""GitHub issues, from `afterchat import github`, `gh issue list --json` or the REST API.

Issues become tasks, with old ids like `owner/repo#12`. Pull requests are skipped.

| On GitHub | In Afterchat |
|---|---|
| Closed as not planned, or as a duplicate | `dropped` |
| Labels, the type, the milestone | Tags |
| Parents, sub-issues, blockers, `#12` in a body | Links |

The REST API's pages contain no comments. To save a file that has them:

```sh
gh issue list --state all --limit 10000 > issues.json --json \\
  number,title,body,state,stateReason,labels,milestone,author,assignees,comments,createdAt,updatedAt,closedAt,url
```
"""

import re
from collections.abc import Iterable
from typing import Any

from afterchat.domain.vocabulary import some_of
from afterchat.formats.assembly import assemble, by_id
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, as_list, squashed
from afterchat.formats.json_document import field
from afterchat.formats.options import Options
from afterchat.text import prose

_MOST_LISTED_COMMENTS = 100
_ADDRESS = re.compile(r"/([\w.-]{1,100}/[\w.-]{1,100})/(?:issues|pull)/(\d+)$")
_MENTION = re.compile(r"(?<![\w&/])#(\d{1,9})\b")
# The API's own plumbing, and sums of what is imported anyway.
_DISCARDED = (
    "id nodeid repositoryurl labelsurl commentsurl eventsurl timelineurl closed score authorassociation "
    "subissuessummary issuedependenciessummary"
)
# `gh` gives only the fields that it is asked for. These are the ones that each of ours is read from.
_CARRIERS = {
    "text": "body",
    "related": "body",
    "status": "state closedat",
    "reason": "statereason",
    "tags": "labels",
    "milestone": "milestone",
    "type": "type issuetype",
    "assignee": "assignees assignee",
    "parent": "parent parentissueurl subissues",
    "blocked_by": "blockedby blocking",
}
_EDGES = (
    ("parent", "parent", False),
    ("parentissueurl", "parent", False),
    ("subissues", "parent", True),
    ("blockedby", "blocked_by", False),
    ("blocking", "blocked_by", True),
)


def recognises(value: object) -> bool:
    return field(value, "title") is not None and (str(field(value, "number")).isdigit() or bool(_address(value)))


def read(values: Iterable[tuple[int, dict[str, Any]]], options: Options, *, has_all_comments: bool = False) -> Backlog:
    backlog = Backlog("github")
    given: set[str] = set()
    drafts = []
    for line, value in values:
        draft = Draft(line, value.items())
        given.update(map(squashed, value))
        draft.set_id(_id(value, ""))
        if not draft.id:
            backlog.skip(draft, "it has no number")
        elif field(value, "pullrequest") is not None or re.search(r"/pull/\d+$", str(field(value, "url"))):
            backlog.skip(draft, "it is a pull request, not an issue")
        else:
            _issue(draft)
            drafts.append(draft)
    backlog.lacks = {name for name, fields in _CARRIERS.items() if given.isdisjoint(fields.split())}
    ids = {draft.id for draft in drafts}
    for draft in drafts:
        numbers = (number for _, line in prose.lines(draft.parts[0]) for number in _MENTION.findall(line))
        named = (f"{draft.id.partition('#')[0]}#{number}" for number in numbers)
        draft.link_to("related", [other for other in named if other in ids])
    # A field of comments that is still there is only their count.
    if absent := sum("comments" in draft.rest for draft in drafts):
        backlog.notices.append(
            f"The file counts comments but does not hold them ({absent:,} of its issues have some). To bring them "
            "in, import the output of `gh issue list --json` with the field comments."
        )
    cut = [draft.id for draft in drafts if len(draft.raw_comments) == _MOST_LISTED_COMMENTS]
    if cut and not has_all_comments:
        backlog.notices.append(
            f"`gh issue list` gives only the first {_MOST_LISTED_COMMENTS} comments of an issue, so later ones may be "
            f"missing from {some_of(cut, 10)}. `afterchat import github OWNER/REPO` brings them all."
        )
    return assemble(backlog, "GitHub", drafts, options, by_id)


def _address(value: object) -> re.Match[str] | None:
    given = [value] if isinstance(value, str) else [field(value, "htmlurl"), field(value, "url")]
    return next(filter(None, (_ADDRESS.search(str(url).strip()[-500:]) for url in given)), None)


def _id(value: object, repository: str) -> str:
    if address := _address(value):
        return f"{address[1].lower()}#{address[2]}"
    number = str(field(value, "number")).strip().removesuffix(".0")
    return f"{repository}#{number}" if number.isdigit() else ""


def _nodes(value: object) -> list[Any]:
    """The value as a list, which GraphQL wraps in an object."""
    if field(value, "nodes") is not None:
        value = field(value, "nodes")
    return as_list(value) if value else []


def _name(value: object) -> object:
    """The name of a user, a label, a milestone or a type."""
    return field(value, "login") or field(value, "name") or field(value, "title") or value


def _issue(draft: Draft) -> None:
    rest = draft.rest
    repository = draft.id.partition("#")[0]
    draft.drop(f"number {_DISCARDED}")
    if "htmlurl" in rest:
        rest["url"] = rest.pop("htmlurl")
    if "assignees" in rest:
        draft.drop("assignee")
    for name, relation, is_reversed in _EDGES:
        others = [_id(node, repository) for node in _nodes(rest.get(name))]
        if all(others):
            draft.link_to(relation, others, is_reversed=is_reversed)
            rest.pop(name, None)
    for name in ("user", "author", "assignee", "assignees", "labels", "milestone", "closedby", "type", "issuetype"):
        if name in rest:
            rest[name] = [_name(node) for node in _nodes(rest[name])]
    if isinstance(rest.get("reactions"), dict):
        counts = rest["reactions"].items()
        rest["reactions"] = [f"{name} × {n}" for name, n in counts if n and name not in ("url", "total_count")]
    for name in [name for name, value in rest.items() if value in (0, [])]:
        del rest[name]
    if not str(rest.get("comments")).isdigit():
        for comment in _nodes(rest.pop("comments", None)):
            author = _name(field(comment, "author") or field(comment, "user"))
            words = field(comment, "body") if isinstance(comment, dict) else comment
            draft.raw_comments.append(
                (draft.plain(words), draft.plain(author), draft.plain(field(comment, "createdat")))
            )

    title = draft.set_title("title")
    body = draft.pick("body")
    draft.tags = draft.many("labels", "\n")
    # Only what the API and gh both have, so that an issue is the same in either's export.
    draft.given = {"title": title, "body": body, "labels": sorted(draft.tags), "state": rest.get("state", "open")}
    draft.parts = [body]
    draft.marks = [repository, title]
    draft.set_type_tag(draft.pick("type issuetype"))
    draft.tags += [f"milestone:{name}" for name in draft.many("milestone", "\n")]
    draft.set_author("user author")
    draft.set_assignee("assignees assignee")
    draft.set_status("state", "done" if "closedat" in rest else None)
    reason = squashed(rest.get("statereason"))
    if draft.fields["status"] == "done" and reason in ("notplanned", "duplicate"):
        words = "a duplicate" if reason == "duplicate" else "not planned"
        draft.fields |= {"status": "dropped", "reason": f"Closed on GitHub as {words}."}
    if reason in ("completed", "notplanned", "duplicate"):
        draft.drop("statereason")
