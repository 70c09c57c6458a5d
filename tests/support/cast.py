"""Actors who call operations in this process, as the faces do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterchat import render
from afterchat.domain.caller import Caller
from afterchat.domain.limits import RESULT_CHARS
from afterchat.domain.uploads import Upload
from afterchat.errors import AfterchatError
from afterchat.ops import gateway


def off_the_loop(function, *arguments):
    """Django refuses to block a thread that runs an event loop, as that of an async test does."""
    from django.db import connections

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(function, *arguments)
            thread.submit(connections.close_all)
        return result.result()
    return function(*arguments)


class Actor:
    """`actor.OPERATION(**arguments)` runs an operation."""

    damages_the_ledger = False
    token = None

    def __init__(self, name, home="SHOP", **caller):
        self.caller, self.home = Caller(name, "tests", **caller), home

    def __getattr__(self, operation):
        return lambda **arguments: self.call(operation, arguments)

    def call(self, operation, arguments):
        return off_the_loop(gateway.call, self.caller, operation, arguments)

    def new_agent(self, name, home="SHOP", **rights):
        agent = Actor(name, home, is_agent=True)
        agent.token = self.add_agent(name=name, **rights).token
        return agent

    def new_person(self, name, home="SHOP", **roles):
        self.add_user(name=name, **roles)
        person = Actor(name, home, consent="terminal")
        person.token = person.issue_token().token
        return person

    def task(self, title="A task", **arguments):
        return self.create_task(**{"project": self.home, "title": title, **arguments}).ref

    def note(self, title="A note", **arguments):
        return self.create_note(**{"project": self.home, "title": title, **arguments}).ref

    def upload(self, content, name="a.log", **arguments):
        upload = Upload([content.encode() if isinstance(content, str) else content])
        return off_the_loop(gateway.upload, self.caller, {"project": self.home, "name": name, **arguments}, upload)

    def file(self, content, name="a.log", **arguments):
        return self.upload(content, name, **arguments).ref

    def lines(self, ref, **arguments):
        return [line.text for line in self.read_file(ref=ref, **arguments).lines]

    def read(self, ref, **arguments):
        return self.get(refs=ref, **arguments).items[0]

    def links(self, ref):
        return [(link.relation, link.ref) for link in self.read(ref).links]

    def listed(self, **arguments):
        return [item.ref for item in self.list_items(**arguments).items]

    def found(self, query, **arguments):
        return [hit.ref for hit in self.search(query=query, **arguments).hits]

    def kinds(self, **arguments):
        return [event.kind for event in self.history(**arguments).events]

    def text(self, operation, **arguments):
        """What a model would be shown."""
        return render.text(self.call(operation, arguments), RESULT_CHARS)

    def refused(self, operation, **arguments):
        """The message with which it fails, having written nothing."""
        from afterchat.store.models import Head

        before = Head.objects.get().number
        with pytest.raises(AfterchatError) as failure:
            self.call(operation, arguments)
        assert Head.objects.get().number == before
        return str(failure.value)
