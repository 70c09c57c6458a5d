"""What a list says must wait: in an item's own words, and by spec-kit's phases."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise

from afterchat.formats.draft import folded
from afterchat.formats.list_items import ListedTask
from afterchat.text import prose

_LINE_CHARS = 2000
_ID = r"T-?\d{2,4}[a-z]?|\d+(?:\.\d+)+"
_RANGE = re.compile(rf"\b({_ID})\b(?:\s*(?:[-–—]|\.\.|to|through)\s*({_ID}|\d{{3}})\b)?")
_WAITS = re.compile(
    r"\b(?P<surely>depends? on|dependent on|blocked[ _](?:by|on)|waiting (?:for|on)|waits (?:for|on)"
    r"|(?:depends|dependenc(?:y|ies)|deps?|blocker|prerequisites?)\W{0,2}:)|\b(?:after|requires|needs)\b",
    re.I,
)
_BLOCKS = re.compile(r"\b(?:blocks?|before|enables?)\b", re.I)
_VERB = re.compile(r"\b(blocks?|before|enables?)\b|\b(depends? on|after|requires?|needs?|blocked by)\b|→|->", re.I)
_NOTHING = re.compile(r"\W*(?:none|nothing|n/a|no\b|$)", re.I)
_STORY = re.compile(r"\b(?:user story |US-?)(\d+)", re.I)
_FREE = re.compile(r"no dependenc|independent|(?:after|on|only) (?:the )?(?:foundation|phase 2)", re.I)
_NO_NEED = re.compile(r"may integrate.*|(?:independent of|no dependenc\w+ on|parallel with)[^.;]*", re.I)


def link(tasks: list[ListedTask], rest: str, *, is_in_order: bool) -> None:
    """Link each task to those that it waits for. `rest` is the text of the file outside its tasks."""
    order = _Order(tasks)
    for task in tasks:
        order.read_words(task)
    stated = list(order.stated_in(rest)) if is_in_order else []
    for waiter, blocker in stated:
        if waiter.number < blocker.number:
            order.add(waiter, blocker)
    if is_in_order:
        order.follow_phases(_independent_stories(rest))
    # Most of what is stated follows from the phases already.
    implied = cache(order.waited_for)
    for waiter, blocker in stated:
        if waiter.is_open and blocker.is_open and blocker not in implied(waiter):
            order.add(waiter, blocker)


class _Order:
    def __init__(self, tasks: list[ListedTask]) -> None:
        self.tasks = tasks
        self.numbered = [task for task in tasks if task.key]
        self.places = {task.key: at for at, task in enumerate(self.numbered)}
        self.titles = {folded(task.gist).rstrip("."): task for task in tasks}
        self.blockers: defaultdict[ListedTask, set[ListedTask]] = defaultdict(set)

    def add(self, waiter: ListedTask, blocker: ListedTask) -> None:
        if waiter is not blocker and blocker not in self.blockers[waiter]:
            self.blockers[waiter].add(blocker)
            waiter.link_to("blocked_by", [blocker.id])

    def waited_for(self, waiter: ListedTask) -> set[ListedTask]:
        reached = {waiter}
        new = {waiter}
        while new:
            new = {other for one in new for other in self.blockers[one]} - reached
            reached |= new
        return reached

    def named(self, words: str) -> list[ListedTask]:
        found = []
        for first, last in _RANGE.findall(words):
            start = self.places.get(first)
            end = self.places.get(last, self.places.get(f"T{last}", start))
            if start is not None and end is not None:
                found += self.numbered[start : max(start, end) + 1]
        return found

    def read_words(self, task: ListedTask) -> None:
        for line in [task.words, *task.parts[1].split("\n")]:
            line = line[:_LINE_CHARS].replace("*", "")
            for verb in _WAITS.finditer(line):
                # Elsewhere in a sentence, "depends on" may be about the code.
                is_apart = not re.search(r"\w\s*$", line[: verb.start()])
                self._wait(task, _clause(line[verb.end() :]), is_sure=bool(verb["surely"]) and is_apart)
            for verb in _BLOCKS.finditer(line):
                clause = _clause(line[verb.end() :])
                for waiter in self.named(clause) if _RANGE.match(clause) else ():
                    self.add(waiter, task)

    def _wait(self, task: ListedTask, clause: str, *, is_sure: bool) -> None:
        blockers = self.named(clause) if is_sure or _RANGE.match(clause) else []
        name = folded(clause).strip("\"'`“”._ ")
        if name in self.titles:
            blockers.append(self.titles[name])
        elif (number := re.sub(r"^(?:task|step) ", "", name)) in self.places:
            blockers.append(self.numbered[self.places[number]])
        for blocker in blockers:
            self.add(task, blocker)
        if is_sure and not blockers and not _NOTHING.match(clause) and task.fields["status"] == "todo":
            task.fields["status"] = "backlog"
            task.adjust("it waits for something that is no task of this list, so it is in the backlog")

    def stated_in(self, text: str) -> Iterator[tuple[ListedTask, ListedTask]]:
        """Yield the waiter and the blocker of each sentence such as "T003 blocks T008-T010"."""
        for _, line in prose.lines(text):
            for clause in re.split(r"[;|]|\. |: ", line[:_LINE_CHARS]):
                verbs = list(_VERB.finditer(clause))
                sides = [self.named(side) for side in _VERB.sub("\n", clause).split("\n")]
                for verb, (left, right) in zip(verbs, pairwise(sides), strict=True):
                    for pair in ((one, other) for one in left for other in right):
                        blocker, waiter = sorted(pair, key=lambda task: task.number)
                        # People draw arrows both ways, and in a longer sentence a verb's subject is unclear.
                        if len(verbs) == 1 and (verb[1] or verb[2]):
                            blocker, waiter = pair if verb[1] else pair[::-1]
                        yield waiter, blocker

    def follow_phases(self, independent: set[str]) -> None:
        """Phases go one after another. So do their tasks, apart from neighbours that are marked [P]."""
        tasks = [task for task in self.numbered if task.key.startswith("T")]
        tasks = [task for task in tasks if not (task.parent and task.parent.key)]
        foundation: list[ListedTask] = []
        ends: list[ListedTask] = []
        for name, phase in groupby(tasks, _phase):
            story = _STORY.search(name)
            is_independent = bool(story and story[1] in independent)
            last = self._chain(list(phase), foundation if is_independent else ends)
            ends = list(dict.fromkeys([*ends, *last])) if is_independent else last
            if not story:
                foundation = ends
        # A list's closing checklist has no ids, and comes after the work.
        for task in self.tasks:
            if tasks and task.number > tasks[-1].number and task.is_open and not (task.key or task.parent):
                for blocker in ends:
                    self.add(task, blocker)

    def _chain(self, tasks: list[ListedTask], last: list[ListedTask]) -> list[ListedTask]:
        """Link each step to the last one that has open tasks, since a closed task holds nothing back."""
        for _, group in groupby(tasks, lambda task: task.sections if "P" in task.flags else task):
            step = [task for task in group if task.is_open]
            # One that waits for a later task is out of its turn, and would close a circle.
            in_turn = [task for task in step if not self._waits_for_later(task, step[-1])]
            for task in step:
                for blocker in last:
                    self.add(task, blocker)
            last = in_turn or last
        return last

    def _waits_for_later(self, task: ListedTask, end: ListedTask) -> bool:
        later = (one for one in self.blockers[task] if one.is_open and one.number > end.number)
        return any(one.parent is not task for one in later)


def _clause(words: str) -> str:
    return re.split(r"[);]|\. | [—–] ", words.lstrip(" :"))[0]


def _phase(task: ListedTask) -> str:
    stories = (name for name in task.sections if _STORY.search(name))
    return next(stories, task.sections[0] if task.sections else "")


def _independent_stories(text: str) -> set[str]:
    """Find the user stories of which the file says that they need only the foundation."""
    free, bound = set(), set()
    for line in text.split("\n"):
        line = line[:_LINE_CHARS].replace("*", "")
        if re.search(r"stor(?:y|ies).*\bsequentially\b", line, re.I):
            return set()
        if story := _STORY.match(line.lstrip("-| ")):
            if set(_STORY.findall(_NO_NEED.sub("", line))) - {story[1]}:
                bound.add(story[1])
            elif _FREE.search(line):
                free.add(story[1])
    return free - bound
