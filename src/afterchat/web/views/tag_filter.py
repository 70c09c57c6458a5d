"""The filter by tag, which suggests tags and accepts a part of one."""

from django.http import HttpRequest, HttpResponse, JsonResponse

from afterchat.domain import limits
from afterchat.web import answers
from afterchat.web.calls import asked, call
from afterchat.web.frame import Frame

_MOST_OTHERS = 8
_MOST_COMPLETED = 5


@answers.reading
def suggestions(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"names": call(request, "list_tags", **asked(request, "project", "type", "like")).names})


def completed(frame: Frame, record_type: str | None, filters: dict[str, str]) -> dict[str, str]:
    """Put the likeliest tag in the place of each typed one that no record has. The page says what was taken."""
    is_of_deleted = "deleted" in (filters.get("status"), filters.get("tier"))
    if "tags" not in filters or is_of_deleted:
        return filters
    tags = [one.strip() for one in filters["tags"].split(",") if one.strip()]
    for at, typed in enumerate(tags[:_MOST_COMPLETED]):
        like = typed[: limits.TAG_CHARS]
        names = call(frame.request, "list_tags", project=frame.project, type=record_type, like=like).names
        if names and names[0] != typed.lower().removeprefix("#"):
            others = {name: ", ".join([*tags[:at], name, *tags[at + 1 :]]) for name in names[1 : _MOST_OTHERS + 1]}
            frame.completed_tags.append({"typed": typed, "taken": names[0], "others": others})
            tags[at] = names[0]
    return filters | {"tags": ", ".join(tags)}
