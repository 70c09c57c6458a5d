"""Who and what may use the store."""

from django.http import HttpRequest

from afterchat.schemas.people import UserOut
from afterchat.web.calls import call
from afterchat.web.frame import Frame


class Settings(Frame):
    tabs = {
        "Projects": "/settings/projects",
        "People": "/settings/people",
        "Agents": "/settings/agents",
        "Connected apps": "/settings/apps",
        "Credentials": "/settings/credentials",
        "Runners": "/settings/runners",
        "Your account": "/account",
    }

    def __init__(self, request: HttpRequest, tab: str) -> None:
        super().__init__(request, "Settings", activity=tab == "Runners")
        self.tab = tab


def current_user(request: HttpRequest) -> UserOut:
    users: list[UserOut] = call(request, "list_users").users
    return next(one for one in users if one.name == request.user.get_username())
