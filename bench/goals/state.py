"""What a judge asks of the store after a model has had its turn."""

import re

from afterchat.demo.setup import Player
from afterchat.domain.caller import OWNER
from bench.goals.world import MODEL


def says(text: str, *patterns: str) -> bool:
    return all(re.search(one, text, re.IGNORECASE) for one in patterns)


class State:
    """A record is named as in `world.fill`, or by its ref."""

    def __init__(self, refs: dict[str, str]) -> None:
        self.refs, self.ask = refs, Player(OWNER)

    def __getitem__(self, name: str):
        return self.ask("get", refs=self.refs.get(name, name)).items[0]

    def made(self, type: str, *patterns: str) -> list:
        """The model's own records whose text has all of these."""
        listed = self.ask("list_items", type=type, project="all", status="all", limit=200).items
        return [
            one for item in listed if item.created_by == MODEL and says(self.text(one := self[item.ref]), *patterns)
        ]

    def text(self, record) -> str:
        lines = self.ask("read_file", ref=record.ref).lines if record.type == "file" else []
        return "\n".join([record.title, record.body, record.context, *(line.text for line in lines)])

    def said_on(self, name: str, *kinds: str) -> str:
        """What the model has put on a task's timeline."""
        entries = [one for one in self[name].entries if one.created_by == MODEL]
        return "\n".join(one.text for one in entries if one.kind in kinds or not kinds)

    def linked(self, record, name: str, relation: str | None = None) -> bool:
        return any(one.ref == self.refs.get(name, name) and relation in (None, one.relation) for one in record.links)

    def holds(self, name: str) -> bool:
        run = self[name].run
        # Not whether it is live: the model's client has exited by now.
        return bool(run and run.actor == MODEL and run.state != "ended")

    def cites(self, record, lines: range, within: int) -> bool:
        for link in record.links:
            if found := re.search(r"#L(\d+)(?:-(\d+))?$", link.citation or ""):
                first, last = int(found[1]), int(found[2] or found[1])
                if first <= lines.start <= last < first + within:
                    return True
        return False

    def has_no_workspace(self) -> bool:
        return not self.ask("list_items", type="workspace", project="all").items
