"""The types of arguments. Each accepts every reasonable way to write its value."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from afterchat.domain import limits, names, refs, scopes, tiers, times, vocabulary
from afterchat.domain.vocabulary import choose, quoted
from afterchat.text.controls import UNSTORABLE

_BULLET = re.compile(r"^\s*[-*+•]\s+(?:\[[ xX]\]\s+)?")
_NUMBERED = re.compile(r"\s*([0-9]{1,9})[.)]\s+(?:\[[ xX]\]\s+)?(?=\S)")
# Well over each list's own limit, which is met only once every item has been read.
_MOST_LISTED = 10_000


def one_line(text: str) -> str:
    return " ".join(text.split())


def bullet_lines(text: str) -> list[str]:
    return [_BULLET.sub("", line) for line in text.splitlines() if line.strip()]


def unnumbered(items: list[str], known: Collection[int] = ()) -> list[str]:
    """Take off the numbers of a numbered list. One that fits no count, as in "404. pages are logged", is words.

    `known` are the numbers under which the items may have been read.
    """
    found = []
    last = 0
    for place, item in enumerate(items, 1):
        numbered = _NUMBERED.match(item)
        number = int(numbered[1]) if numbered else 0
        if numbered and (number in (1, place, last + 1) or number in known):
            item = item[numbered.end() :]
            last = number
        found.append(item)
    return found


def _title(text: str) -> str:
    text = one_line(text)
    if len(text) > limits.TITLE_CHARS:
        raise ValueError(
            f"{len(text):,} characters is over the limit of {limits.TITLE_CHARS}. "
            "Shorten it, and put the rest in the text."
        )
    return text


def within_text_limit(text: str) -> str:
    if (size := len(text.encode())) > limits.TEXT_BYTES:
        raise ValueError(
            f"{size:,} bytes is over the limit of 1 MB ({limits.TEXT_BYTES:,} bytes) for a text. "
            "Split it between several linked records."
        )
    return text


def _tag(text: str) -> str:
    tag = one_line(text).lower().removeprefix("#") or "#"
    if len(tag) > limits.TAG_CHARS:
        raise ValueError(f"{quoted(tag)} is over the limit of {limits.TAG_CHARS} characters for a tag. Shorten it.")
    return tag


def _new_key(text: str) -> str:
    if not refs.is_key(text):
        raise ValueError(f"{quoted(text)} cannot be a project's key. Use 2-10 letters or digits, a letter first: SHOP.")
    if text in refs.RESERVED_KEYS:
        raise ValueError(f"{text} is reserved, as are all of {', '.join(refs.RESERVED_KEYS)}. Choose another key.")
    return text


def _actor_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(refs.ACTOR_NAME, name):
        raise ValueError(
            f"{quoted(text)} cannot be a name. Use up to 64 of a-z, 0-9, '.', '_' and '-': ada, or codex-shop."
        )
    return name


def _assignee(text: str) -> str:
    name = "-".join(text.strip().removeprefix("@").lower().split())
    if not re.fullmatch(refs.ACTOR_NAME, name):
        raise ValueError(f"{quoted(text)} cannot be an assignee. Give one name, such as codex or ada, or me or none.")
    return names.NOBODY if name in ("nobody", "no-one", "unassigned") else name


def _criteria(texts: list[str]) -> list[str]:
    within_text_limit("".join(texts))
    return list(dict.fromkeys(one_line(text) for text in unnumbered(texts)))


def _short(text: str) -> str:
    if len(text) > limits.REF_CHARS:
        raise ValueError(f"{quoted(text)} is too long to be a ref or a key.")
    return text.strip()


def listing(split: Callable[[str], list[str]]) -> BeforeValidator:
    """Read a list that may come as itself, as JSON in a string, as a string to split, or as one item."""

    def read(value: object) -> list[Any]:
        if isinstance(value, str) and value.lstrip().startswith("["):
            value = _json_list(value)
        if isinstance(value, str):
            value = split(value)
        items = list(value) if isinstance(value, list | tuple) else [value]
        if len(items) > _MOST_LISTED:
            raise ValueError(f"{len(items):,} items are far too many: no list takes over {limits.REFS}. Send fewer.")
        if any(isinstance(item, str) and UNSTORABLE.search(item) for item in items):
            raise ValueError("an item holds a NUL or a lone surrogate. Remove it and send the list again.")
        return [item for item in items if item is not None and str(item).strip()]

    return BeforeValidator(read)


def _json_list(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        # Python's way to print a list, or brackets with no quotes.
        if re.fullmatch(r"\s*\[[^\[\]\n]*\]\s*", text):
            return [quote or bare.strip() for quote, bare in re.findall(r"\s*'([^']*)'|([^,]+)", text.strip()[1:-1])]
        return text


def details(text: str) -> Callable[[dict[str, Any]], None]:
    """Add to an argument's description in the API's reference, and not in the MCP tools, which have no room.

    Use it as `Field(description="For models.", json_schema_extra=details("For programmers."))`.
    """

    def extend(schema: dict[str, Any]) -> None:
        schema["description"] = f"{schema.get('description', '')} {text}".strip()

    return extend


def word(choices: tuple[str, ...], others: Mapping[str, str] | None = None) -> BeforeValidator:
    return BeforeValidator(lambda value: choose(value, choices, others or {}))


BY_COMMAS = listing(lambda text: re.split(r"[,;\n]", text))
BY_SPACES = listing(lambda text: re.split(r"[,;\s]+", text))
# A member's name may have spaces in it.
_BY_REFS = listing(lambda text: re.findall(r"\w{2,10}-[Ff]\d+:[^,;\n#]{1,1000}#[^,;\s]+|[^,;\s]+", text))
_AS_STRING = WithJsonSchema({"type": "string"})

Title = Annotated[str, AfterValidator(_title)]
Text = Annotated[str, AfterValidator(within_text_limit)]
Criteria = Annotated[list[str], Field(max_length=limits.CRITERIA), listing(bullet_lines), AfterValidator(_criteria)]
Tags = Annotated[list[Annotated[str, AfterValidator(_tag)]], Field(max_length=limits.TAGS), BY_COMMAS]

Ref = Annotated[str, AfterValidator(_short)]
Refs = Annotated[list[Ref], Field(max_length=limits.REFS), _BY_REFS]
Key = Annotated[Ref, AfterValidator(str.upper)]
Keys = Annotated[list[Key], Field(max_length=limits.REFS), BY_SPACES]
NewKey = Annotated[Key, AfterValidator(_new_key)]
ActorName = Annotated[str, AfterValidator(_actor_name)]
Assignee = Annotated[str, AfterValidator(_assignee)]
RevisionNumber = Annotated[int, Field(ge=0, le=2**31 - 1)]
WaitSeconds = Annotated[float, Field(ge=0, allow_inf_nan=False, description="Seconds to wait for a question's answer.")]
BigNumber = Annotated[int, Field(ge=0, le=2**62)]

Tier = Annotated[tiers.Tier, word(tiers.TIERS, tiers.TIER_SYNONYMS)]
Path = Annotated[str, AfterValidator(scopes.normalised)]
Paths = Annotated[list[Path], Field(max_length=limits.NOTE_PATHS), BY_COMMAS]
Scope = Annotated[list[Path], Field(max_length=limits.REFS), BY_COMMAS]
Status = Annotated[vocabulary.Status, word(vocabulary.STATUSES, vocabulary.STATUS_SYNONYMS)]
Priority = Annotated[vocabulary.Priority, word(vocabulary.PRIORITIES, vocabulary.PRIORITY_SYNONYMS)]
NoteKind = Annotated[vocabulary.NoteKind, word(vocabulary.NOTE_KINDS, vocabulary.KIND_SYNONYMS)]
StatusFilter = Annotated[
    list[Annotated[str, word(vocabulary.STATUS_FILTERS, vocabulary.STATUS_FILTER_SYNONYMS)]], BY_COMMAS, _AS_STRING
]
Since = Annotated[datetime, BeforeValidator(times.moment), _AS_STRING]
Ahead = Annotated[datetime, BeforeValidator(times.ahead), _AS_STRING]
Until = Annotated[datetime, BeforeValidator(times.deadline), _AS_STRING]


def up_to(most: int) -> AfterValidator:
    """Cap a number, such as a page size. Asking for too many is no mistake: the answer says how many remain."""
    return AfterValidator(lambda wanted: min(wanted, most))


PageSize = Annotated[int, Field(ge=1), up_to(limits.PAGE_ITEMS)]
