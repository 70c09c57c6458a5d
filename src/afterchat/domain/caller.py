"""Who is calling, and from where. Faces build this; no argument can set any of it."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

# Each command makes a caller, and few need these, which take a tenth of its time to load.
if TYPE_CHECKING:
    from afterchat.domain.evidence import Evidence
    from afterchat.domain.landing import Sightings

Consent = Literal["terminal", "as_owner", "page", "api"]
OWNER = "owner"
# Stands among a clone's marks when the repository that its history began in cannot be looked at.
UNSEEN_ORIGIN = "origin:unseen"


# In an agent's name, it stands for the project of the caller's folder.
BY_PROJECT = "{project}"
APP_TOKEN_PREFIX = "afo_"
# Where the server's guard leaves the `Holder` in a request's ASGI scope.
HOLDER = "afterchat.holder"


class Holder(NamedTuple):
    """Whose token a request came with."""

    name: str
    is_agent: bool
    # Names the token without being it, as `ops/core/keys.py` spells that.
    key: str = ""


@dataclass(frozen=True)
class GitFacts:
    branch: str | None
    head: str | None
    changed: tuple[str, ...]
    changed_count: int


@dataclass(frozen=True)
class Checkout:
    """A git repository, as the marks by which it and its clones are recognised.

    A mark is `id:UUID`, `remote:HOST/PATH`, `root:COMMIT`, or `path:DIGEST`.
    """

    own_marks: tuple[str, ...]
    origin_marks: tuple[str, ...] = ()
    facts: GitFacts | None = None
    machine: str = ""
    worktree: str = ""
    # Whether these facts came over HTTP, where the server has only the client's word for them.
    is_reported: bool = False
    # The one that it lies in, if the server has had these facts from its runner.
    workspace: str = ""
    # Of a submodule: the checkout that holds it, which stands in for it unless it has a project of its own.
    within: "Checkout | None" = None
    # Stays the same when the machine's name changes. A worktree has one once work has been started in it.
    worktree_id: str = ""


@dataclass(frozen=True)
class Caller:
    actor: str
    client: str
    checkout: Checkout | None = None
    # Set where the name is only claimed, so that naming a person there does not make the caller one.
    is_agent: bool = False
    # An agent that is named after its MCP client may write to the project of the folder that it was started in.
    writes_to_folder: bool = False
    # How a person showed that they mean what only a person may do.
    consent: Consent | None = None
    # Over HTTP, the address at which the caller reached this server.
    server: str | None = None
    # Of a process that lasts as long as its chat does.
    pid: int | None = None
    # That process, as `system/liveness.py` names it.
    process: str = ""
    evidence: "Evidence | None" = None
    sightings: "Sightings | None" = None
    # For a note: the digest of the files at each of its paths.
    code: dict[str, str] = field(default_factory=dict)
    # The Idempotency-Key, for an operation that knows a repeat by itself.
    request_key: str | None = None
    # A person's judgement, given with their consent: what looks like a token in this call is none.
    allows_secrets: bool = False
    # Over HTTP, the token, app or session that let the caller in. A signed link works only while that does.
    key: str = ""


def usual_name(client: str, person: str) -> str:
    """Give the name of a person's agent that is named after its client."""
    words = client if person == OWNER else f"{person}-{client}"
    return re.sub(r"[^a-z0-9._]+", "-", words.lower()).strip("-._")[:50] or "mcp-client"
