"""What stands around every page: the sections, the project that is chosen, and the mark by which it stays current."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import urlencode

from afterchat.background import looking
from afterchat.domain.refs import ALL, GLOBAL
from afterchat.domain.vocabulary import NOTE_KINDS, PRIORITIES, STATUSES
from afterchat.web.calls import call, listed

# Each with its address, and the key that leads there after `g`.
SECTIONS = {
    "Today": ("/", "t"),
    "Board": ("/board", "b"),
    "Notes": ("/notes", "n"),
    "Files": ("/files", "f"),
    "History": ("/history", "h"),
    "Memory": ("/memory", "m"),
    "Harness": ("/harness", "a"),
    "Workspaces": ("/workspaces", "w"),
    "Settings": ("/settings/projects", "s"),
}
# These name a record or a place in a list, and so mean nothing in another project.
_OF_ONE_PROJECT = ("project", "cursor", "parent", "ref", "added", "moved")
_WORDS = {"statuses": STATUSES, "priorities": PRIORITIES[::-1], "kinds": NOTE_KINDS}


class Frame:
    """A page's surroundings. Make it before reading what the page shows, so that no change in between is missed."""

    def __init__(self, request: HttpRequest, section: str, *, activity: bool = False, looks: bool = False) -> None:
        """With `looks`, the page tells how work stands, and the checkouts on this machine are looked at first."""
        if looks and "Afterchat-Refresh" not in request.headers:
            looking.look_around()
        self.request = request
        self.section = section
        self.activity = activity
        self.mark: str = call(request, "wait_for_change", activity=activity).mark
        self.projects = sorted(listed(request, "project"), key=lambda one: one.ref == GLOBAL)
        self.keys = {one.ref for one in self.projects}
        self.writable = [one for one in self.projects if one.writable]
        self.writable_keys = {one.ref for one in self.writable}
        chosen = request.GET.get("project", "").strip().upper()
        self.project = None if chosen in ("", ALL) else chosen
        self.is_refresh = "Afterchat-Refresh" in request.headers
        self.completed_tags: list[dict[str, Any]] = []

    def address(self, path: str) -> str:
        return f"{path}?{urlencode({'project': self.project})}" if self.project else path

    def sections(self) -> list[tuple[str, str, str]]:
        return [(name, self.address(path), key) for name, (path, key) in SECTIONS.items()]

    @property
    def switch_to(self) -> str:
        """Where choosing another project leads."""
        return SECTIONS.get(self.section, ("/search",))[0] if self.request.path != "/tasks" else "/tasks"

    @property
    def kept_on_switching(self) -> list[tuple[str, str]]:
        """The query and the filters, which stay when another project is chosen."""
        if self.request.path != self.switch_to:
            return []
        return [(name, self.request.GET.get(name, "")) for name in self.request.GET if name not in _OF_ONE_PROJECT]

    def show(self, template: str, context: dict[str, Any], status: int = 200, *, once: bool = False) -> HttpResponse:
        """Render a page. With `once` it never refreshes, since asking again would not give it, as with a new token."""
        if once:
            self.mark = ""
        ours = {
            "frame": self,
            "waiting_total": call(self.request, "list_waiting", project=self.project, limit=0).total,
            "said": [] if self.is_refresh else list(messages.get_messages(self.request)),
            "is_demo": settings.IS_DEMO,
        }
        return render(self.request, template, _WORDS | ours | context, status=status)
