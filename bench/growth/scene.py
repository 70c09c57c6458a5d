"""Those who call, and the records that a case needs before it is timed."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import count

from django.test import Client

from afterchat.domain.caller import Checkout, GitFacts
from afterchat.ops.workspaces import enrolment
from afterchat.schemas.runners import Enrol
from afterchat.store.models import Actor as Account
from bench.growth.cases import Case
from bench.words import words
from tests.support.cast import Actor
from tests.support.files import image
from tests.support.work import finish_with_code
from tests.support.workspaces import Shell, faults, hosting


class Scene:
    def __init__(self) -> None:
        in_shop = Checkout(("id:shop",), facts=GitFacts("main", "a" * 40, (), 0))
        self.owner = Actor("owner", consent="terminal", server="http://127.0.0.1")
        self.at_the_checkout = Actor("owner", consent="terminal", checkout=in_shop)
        self.codex, self.claude = Actor("codex", is_agent=True), Actor("claude", is_agent=True)
        self.outsider = Actor("outsider", "DOCK", is_agent=True)
        self.chance, self.numbers, self.stack = random.Random(2), count(), ExitStack()

    def prepared(self, name: str, case: Case) -> Callable[[], object]:
        arguments = case.arguments(self) if callable(case.arguments) else case.arguments
        return partial(getattr(self, case.by).call, name.partition(",")[0], arguments)

    def last_night(self) -> None:
        """The same in both stores, since an answer is as long as its news."""
        owner = self.owner
        owner.file("\n".join(self.text(10) for _ in range(2000)))
        owner.file(image((40, 40)), "a.png")
        owner.note(self.text(5), kind="rule", tier="pinned", body=self.text(100))
        self.codex.briefing(project="SHOP"), owner.catch_up(seen_through=owner.catch_up().through)
        for _ in range(10):
            self.claude.note(self.text(7), body=self.text(60))
            self.claude.log_work(task=self.started(self.claude), kind="question", text=self.text(10))
            self.in_review()
        self.run()

    def text(self, count: int) -> str:
        return words(self.chance, count)

    def name(self) -> str:
        return f"n{next(self.numbers)}"

    def task(self, **more: object) -> str:
        return self.owner.task(self.text(7), context=self.text(50), **more)

    def note(self) -> str:
        return self.owner.note(self.text(7), body=self.text(70))

    def started(self, by: Actor | None = None, **more: object) -> str:
        (by or self.codex).start_work(task=(task := self.task(**more)))
        return task

    def in_review(self) -> str:
        self.codex.finish_work(task=(task := self.started(needs_review=True)), outcome="completed", summary="Done")
        return task

    def reviewed(self) -> str:
        self.claude.review_work(task=(task := self.in_review()), verdicts=[{"result": "pass", "evidence": "Seen"}])
        return task

    def delivered(self) -> dict[str, object]:
        task = self.task()
        return {"task": task, "head": finish_with_code(self.at_the_checkout, task)}

    def run(self) -> dict[str, object]:
        number = self.owner.start_harness(task=(task := self.task()), key=self.key()).number
        self.at_the_checkout.log_harness_step(run=number, task=task, step="build", result="done", round=1)
        return {"run": number}

    def selection(self) -> dict[str, object]:
        return {"project": "SHOP", "refs": self.task(), "takes_unassigned": True}

    def night(self) -> dict[str, object]:
        return {"night": self.owner.start_night(**self.selection(), key=self.key()).number}

    def to_dispatch(self) -> dict[str, object]:
        return self.night() | {"task": self.owner.task(self.name()), "key": self.key(), "builder": "codex"}

    def key(self) -> str:
        return f"{next(self.numbers):032x}"

    def agent(self) -> str:
        return self.owner.add_agent(name=self.name(), write="SHOP").name

    def busy_agent(self) -> str:
        agent = Actor(name := self.agent(), is_agent=True)
        agent.note(self.text(7)), agent.update_task(ref=self.task(), status="done", link="SHOP-N5")
        return name

    def user(self) -> str:
        return self.owner.add_user(name=self.name(), writer="SHOP").name

    def offered_role(self) -> str:
        admin = self.owner.add_user(name=self.name(), admin="SHOP").name
        self.invitee = Actor(self.owner.add_user(name=self.name()).name, consent="terminal")
        Actor(admin, consent="terminal").grant_user(name=self.invitee.caller.actor, reader="SHOP")
        return "SHOP"

    def credential(self) -> str:
        return self.owner.add_credential(name=self.name(), env="KEY", secret=self.key()).name

    def channel_command(self) -> str:
        """Make room for a channel, and give a command for it."""
        for one in self.owner.list_channels().channels:
            self.owner.remove_channel(channel=one.number)
        return "exit 0"

    def channel(self) -> int:
        return self.owner.add_channel(command=self.channel_command()).channel.number

    def runner(self) -> str:
        invited = self.owner.enroll_runner(name=self.name())
        enrolment.enroll(Enrol(token=invited.token, digest=self.key() * 2))
        return invited.name

    def outlines(self, **more: object) -> list[dict[str, object]]:
        return [{"id": self.name(), "line": line, **more} for line in range(10)]

    def small_import(self) -> int:
        return self.owner.import_batch(project="SHOP", source="list", records=self.outlines(title="One")).import_number

    @cached_property
    def shell(self) -> str:
        """It starts a server, for its runner."""
        self.owner.configure_workspaces(native=True, executor="native" if faults()["sandbox"] else "sandbox")
        self.owner.configure_workspaces(ask="^deploy", quota=100)
        self.stack.enter_context(hosting())
        return Shell(self.codex).ref

    def workspace(self) -> str:
        return self.shell and Shell(self.codex).ref

    def command(self, line: str) -> str:
        return self.codex.exec(workspace=self.shell, command=line, wait_s=0 if line == "deploy" else 20).ref

    @cached_property
    def browser(self) -> Client:
        (client := Client(headers={"Accept": "text/html"})).force_login(Account.objects.get(name="owner"))
        return client
