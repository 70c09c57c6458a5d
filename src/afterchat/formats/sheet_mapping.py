"""What a person says of a sheet's columns and of any source's values, with --column and --value."""

import re
from collections import defaultdict

from afterchat.domain import vocabulary
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid
from afterchat.formats.backlog import Backlog
from afterchat.formats.entry import meant
from afterchat.formats.options import Options
from afterchat.formats.words import bare

FIELDS = (
    *("title", "id", "text", "status", "resolution", "progress", "done", "section", "priority", "tags", "type"),
    *("assignee", "author", "criteria", "comments", "created", "updated", "start", "due"),
    *("parent", "blocked_by", "blocks", "related"),
)
_OTHER_NAMES = vocabulary.synonyms(
    text="description context body",
    tags="labels tag",
    comments="comment",
    criteria="acceptance",
    done="completed closed",
)
_CHOICES = {
    "status": (vocabulary.STATUSES, vocabulary.STATUS_SYNONYMS),
    "priority": (vocabulary.PRIORITIES, vocabulary.PRIORITY_SYNONYMS),
}


class Mapping:
    def __init__(self, options: Options) -> None:
        # A field with no names has no column.
        self.columns: defaultdict[str, list[str]] = defaultdict(list)
        self.values: dict[tuple[str, str], str] = {}
        self.unused: dict[tuple[str, str], str] = {}
        if options.title_column:
            self.columns["title"].append(options.title_column)
        for given in options.columns:
            self._add_column(given)
        for given in options.values:
            self._add_value(given)
        if "title" in self.columns and len(self.columns["title"]) != 1:
            raise Invalid("Name one column for the titles, with either --title-column NAME or --column title=NAME.")

    @property
    def title(self) -> str | None:
        return self.columns["title"][0] if "title" in self.columns else None

    def meaning(self, field: str, value: str) -> str | None:
        if not self.values:
            return None
        self.unused.pop((field, bare(value)), None)
        return self.values.get((field, bare(value)))

    def report_to(self, backlog: Backlog) -> None:
        """Record that the source was read with these values, and name those that it does not have."""
        backlog.options_used.add("values")
        backlog.is_read_anew = bool(self.columns or self.values)
        backlog.notices += [f"No task has the value that --value {quoted(one)} names." for one in self.unused.values()]

    def _add_column(self, given: str) -> None:
        word, has_sign, name = given.partition("=")
        field = meant(word, FIELDS, _OTHER_NAMES)
        if not (field and has_sign):
            raise Invalid(
                f"--column {quoted(given)} is not FIELD=COLUMN, such as title=Resumen. "
                f"The fields are {', '.join(FIELDS)}."
            )
        self.columns[field] += [name.strip()] if name.strip() else []

    def _add_value(self, given: str) -> None:
        found = re.fullmatch(r"(status|priority):(.*)=(.*)", given.strip(), re.I | re.S)
        if not found:
            raise Invalid(
                f"--value {quoted(given)} is not status:VALUE=STATUS or priority:VALUE=PRIORITY, "
                "such as status:Finalizada=done."
            )
        field = found[1].casefold()
        try:
            meaning = vocabulary.choose(found[3], *_CHOICES[field])
        except ValueError:
            raise Invalid(f"--value {quoted(given)} must end in one of {', '.join(_CHOICES[field][0])}.") from None
        self.values[field, bare(found[2])] = meaning
        self.unused[field, bare(found[2])] = given
