"""An address goes in through this form, and no page ever has it."""

from django.http import HttpRequest, HttpResponse

from afterchat.errors import Refused
from afterchat.render import notifications
from afterchat.web import answers
from afterchat.web.calls import call, posted


@answers.writing
def add(request: HttpRequest) -> HttpResponse:
    added = call(request, "add_channel", **posted(request, "url")).channel
    return answers.done(request, f"{notifications.name(added)} is added. Test it now.", go="/account")


@answers.writing
def channel(request: HttpRequest, number: int) -> HttpResponse:
    if "remove" in request.POST:
        removed = call(request, "remove_channel", channel=number).channel
        return answers.done(request, f"{notifications.name(removed)} is removed.", go="/account")
    for tried in call(request, "try_channels", channel=number).channels:
        if tried.error:
            raise Refused(f"{notifications.name(tried)} failed: {tried.error}.")
    return answers.done(request, "A test message is sent.", go="/account")
