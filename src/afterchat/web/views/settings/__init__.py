"""Who and what may use the store."""

from django.http import HttpRequest

from afterchat.web.frame import Frame

_TABS = {
    "Projects": "/settings/projects",
    "People": "/settings/people",
    "Agents": "/settings/agents",
    "Connected apps": "/settings/apps",
    "Credentials": "/settings/credentials",
    "Runners": "/settings/runners",
    "Your account": "/account",
}


class Settings(Frame):
    tabs = _TABS

    def __init__(self, request: HttpRequest, tab: str) -> None:
        super().__init__(request, "Settings", activity=tab == "Runners")
        self.tab = tab
