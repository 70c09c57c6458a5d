"""Each limit is stated once, with the figure that the code has. The README may repeat some, and is held to them too.

A statement names a constant of domain/limits.py, or of another module, or what `WORKED_OUT` has.
"""

import re
from datetime import timedelta
from importlib import import_module
from string import Formatter

import pytest
from django.conf import settings

from afterchat import config
from afterchat.domain import limits
from afterchat.domain.profiles import PROFILES
from afterchat.runner import watchdog
from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.store.models import Project
from tests.docs import manual

pytestmark = pytest.mark.sqlite
STATED = {
    "README": (
        "{TITLE_CHARS} characters a title, {TEXT_BYTES:size} a text, {FILE_BYTES:size} a file",
        "A briefing is at most {BRIEFING_BYTES} bytes",
    ),
    "access": (
        "signs them in, within {FIRST_LINK_S:time}",
        "sign-in link lasts {SIGN_IN_LINK_S:time}",
        "A password has {shortest_password} to {PASSWORD_CHARS} characters",
        "A session lasts {session:time}",
        "waits {local.remote._CONNECT_S:time} for a connection and {local.remote._ANSWER_S:time} for an answer",
    ),
    "api": (
        "is silent for {api.streams._SILENCE_S:time}",
        "with no token, for {SIGNED_LINK_S:time}",
        "of up to 255 characters, is made once. For {ops.core.receipts.KEPT_FOR:time}",
    ),
    "architecture": (
        "for {ops.records.files._INDEXING_S:time} in the call",
        "newlines before every {content.text.STRIDE:size}",
        "the first {content.git.MOST_CHANGED_FILES} changed files",
    ),
    "clients": ("wait {cli.hook._ANSWER_S:time} at most for the store",),
    "concepts": (
        "A title | {TITLE_CHARS} characters",
        "| {TEXT_BYTES:size} ({TEXT_BYTES} bytes of UTF-8)",
        "Criteria of a task | {CRITERIA} |",
        "Tags of a record | {TAGS}, of {TAG_CHARS} characters",
        "in one write | {REFS} |",
        "A ref or a citation | {REF_CHARS} characters",
        "a scope or a note | {domain.scopes._LONGEST} characters",
        "A query | {QUERY_CHARS} characters, of which the first {search.query._MOST_WORDS} different",
        "of history | {PAGE_ITEMS} items",
        "A search | {SEARCH_HITS} hits",
        "An MCP answer | {RESULT_CHARS} characters",
        "in one process | {mcp.server._MOST_SLOW_CALLS} calls",
        "other than an upload | {REQUEST_BYTES:size}, with {REQUEST_VALUES} JSON keys and values, or {OUTLINE_VALUES}",
        "another writer | {LOCK_WAIT_S:time}",
    ),
    "copies": (
        "starts a backup {background.backups.FIRST_LOOK_S:time} after",
        "| {store.backups._OTHERS_KEPT_FOR:time}, and the last three",
        "leaves {ops.copies.daily.SPARE_BYTES:size} free",
    ),
    "files": (
        "Past {content.plain._MOST_REWRITTEN:size}, HTML and JSON",
        "A call waits {ops.file_contents.extraction.IN_A_CALL_S:time}",
        "about {ops.file_contents.excerpts.ROOM} characters",
        "first {ops.records.citations._PASSAGE_BYTES} bytes of each cited passage",
        "first {ops.records.describe._MOST_PASSAGES} citations",
        "A file | {FILE_BYTES:size}",
        "`base64` | {INLINE_BYTES:size}",
        "{URL_BYTES:size}, {content.fetch._MOST_REDIRECTS} redirects and {FETCH_S:time}",
        "name | {NAME_CHARS} characters",
        "{MEMBERS} members, and {UNPACKED_BYTES:size} unpacked",
        "cut at {content.archives._LONGEST_NAME} characters",
        "{EXTRACTION_MEMORY:size} of memory (enforced on Linux), and {EXTRACTION_S:time}",
        "{PICTURE_PIXELS} pixels a side, and {PICTURE_BYTES} bytes",
        "A text of {TITLE_CHARS} characters. A call gives {ops.file_contents.excerpts._MOST_FOUND} lines",
        "finds in {ops.file_contents.excerpts._FINDING_S:time}",
    ),
    "harness": (
        "do not agree in {harness.contract._MOST_TURNS} turns",
        "Each may be {harness.prompts._MOST_BYTES:size}. A role may print {PRINTED_BYTES:size}",
        "last {harness.replies._TEXT_CHARS} characters",
        "up to {schemas.scores.MOST_DIMENSIONS} dimensions",
        "latest {ops.harness.reading._MOST_EXAMPLES} examples",
    ),
    "hosting": (
        "is kept for {oauth.clients._KEPT_S:time}",
        "removed after {oauth.endpoints._UNUSED_FOR:time}",
        "may have {oauth.clients._MOST_REDIRECT_URIS} addresses",
        "An access token lasts {access_token:time}. A refresh token works once, within {refresh_token:time}",
    ),
    "importing": (
        "the {formats.assembly._MOST_ON_THE_DESK} newest open questions",
        "{IMPORT_BYTES:size}; except for beads, {IMPORT_RECORDS} records",
        "{IMPORT_FILES} Markdown files, {IMPORT_FOLDER_ENTRIES} entries",
        "{IMPORT_DEPTH} folders",
        "{FRONT_MATTER_CHARS:size}, {formats.front_matter._MOST_DEPTH} levels",
        "beads | {formats.json_document._MOST_DEPTH} levels",
        "with {formats.json_document._MOST_AT_A_LEVEL} objects and lists",
        "up to {IMPORT_BATCH} each",
    ),
    "memory": (
        "a briefing of at most {BRIEFING_BYTES} bytes",
        "{DESK_ENTRIES} entries: loose ends first",
        "untouched for {DESK_DAYS} days",
        "{PAGE_BYTES} bytes in a project and {GLOBAL_PAGE_BYTES} bytes in `GLOBAL`",
        "up to {NOTE_PATHS} paths",
        "latest {ops.views.audit._MOST_COMPARED} open records",
        "a budget of {START_TOKENS} tokens",
        "once it passes {ops.core.usage._FOLDED_FROM_BYTES:size}",
    ),
    "runners": (
        "one use within {ENROLMENT_S:time}",
        "silent for {ops.workspaces.runners._SILENCE:time}",
        "to the runner for {ops.workspaces.dispatch._STALE:time}",
    ),
    "scaling": (
        "trims to {store.blobs._CACHE_BYTES:size}",
        "over {store.index.pgvector._MOST_DIMENSIONS} dimensions",
        "needs about 2 GB of `maintenance_work_mem`",
        "{pool} by default",
        "running calls {draining:time} to end. Without `--drain` they get 10 seconds",
    ),
    "search": (
        "A phrase of over {search.chunks._LEAD} characters",
        "The first {MEANING_BYTES:size} of a file's text",
        "blocks of {search.blocks.SIZE:size}",
        "up to {ops.records.similar.MOST} records",
        "waits {search.meaning.model.QUERY_TIMEOUT_S:time} for the endpoint",
        "a batch {search.meaning.model.BATCH_TIMEOUT_S} seconds",
        "for {search.meaning.provider.FIRST_RETRY_S:time}, doubling up to {search.meaning.provider._LAST_RETRY_S:time}",
        "up to {ops.search.ranking._CAUGHT_UP_IN_A_SEARCH} waiting",
        "passages of up to {search.chunks.SIZE} characters",
        "best {search.fusion.POOL} passages by words",
    ),
    "security": (
        "{rate} a minute, or `AFTERCHAT_RATE_LIMIT`",
        "{SIGN_INS_OF_A_NAME_FROM_AN_ADDRESS}; from one address, {SIGN_INS_FROM_AN_ADDRESS}",
        "for one name, {SIGN_INS_OF_A_NAME}",
        "{REGISTRATIONS_FROM_AN_ADDRESS} from one address, and {REGISTRATIONS} in all",
        "a session | {FORM_BYTES:size}",
        "{CLIENT_METADATA_BYTES:size}, fetched within {oauth.clients._FETCH_S:time}",
    ),
    "web": (
        "less than {ops.views.news._SITTING:time} apart",
        "over {MARKDOWN_CHARS} characters",
        "latest {web.views.history._CHECKED_UNASKED} events",
    ),
    "work": (
        "nothing on it for {idle_hours} hours",
        "the default | {routine} minutes | | | `implementation` | {implementation} minutes",
        "`debugging` | {debugging} minutes",
        "`deep-work` | {deep-work} minutes",
        "`finish_work` waits {VERIFY_WAIT_S:time}",
        "for the last 24 hours. It shows up to {ops.views.summary._MOST_TOLD} events",
        "stops after {ops.search.exact._SECONDS:time}",
        "A checkpoint | {CHECKPOINT_CHARS} characters",
        "one finish | {LOOSE_ENDS} tasks",
        "stopped after {verify_minutes} minutes",
        "output | {VERIFY_OUTPUT_BYTES:size}",
        "{ops.work.runbook._MOST_NOTES} linked notes and as many rules",
        "latest {ops.work.runbook._MOST_ENTRIES} entries",
        "latest {ops.views.summary._MOST_EVENTS} events",
    ),
    "workspaces": (
        "Memory | {memory:size}",
        "threads | {pids} |",
        "Disk | {disk:size}",
        "container | {cpus} |",
        "can write {runner.disk_use.SLACK_BYTES:size} more",
        "less than {runner.disk_use.RESERVE_BYTES:size} free",
        "looking {looks} times a second",
        "ports | {schemas.workspace_settings.MOST_PORTS}, with {runner.relay.MOST_CONNECTIONS} connections",
        "{WORKSPACE_FILE_BYTES:size} of bundles",
        "in {schemas.unpushed_work.MOST_BUNDLES} repositories",
        "by force after {runner.helper._GRACE_S:time}",
        "`secret_env` of {runner.workspace._SHORTEST_REMEMBERED} bytes",
        "takes {CLASSIFIER_S:time}, or the rules take {ops.workspaces.risk._RULES_S:time}",
        "{quota} at a time for each actor",
        "{WORKSPACE_MINUTES:minutes}, or `ttl_minutes`, which is at most {MOST_WORKSPACE_MINUTES:minutes}",
        "{BOUND_CREDENTIALS} credentials, and {LOOSE_ENDS} `files`",
        "{COMMANDS} in all, and {RUNNING_COMMANDS} at a time",
        "A command | {COMMAND_BYTES} bytes",
        "in {VARIABLES} variables",
        "{EXEC_WAIT_S:time} by default, and at most {MOST_EXEC_WAIT_S:time}",
        "`timeout_s` | {EXEC_TIMEOUT_S:time}",
        "first {OUTPUT_HEAD_BYTES:size} and the last {OUTPUT_TAIL_BYTES:size}",
        "{ops.workspaces.output.PAGE_BYTES} bytes shown a call. Past {PRINTED_BYTES:size}",
        "output | {WORKSPACE_OUTPUT_BYTES:size}",
        "{WORKSPACE_FILE_BYTES:size} to save",
        "{content.masking.SHORTEST} bytes to {SECRET_BYTES:size}",
        "{schemas.workspace_settings.MOST_RULES}, of 500 characters each",
    ),
}
WORKED_OUT = {
    "shortest_password": lambda: settings.AUTH_PASSWORD_VALIDATORS[1]["OPTIONS"]["min_length"],
    "session": lambda: settings.SESSION_COOKIE_AGE,
    "access_token": lambda: settings.OAUTH2_PROVIDER["ACCESS_TOKEN_EXPIRE_SECONDS"],
    "refresh_token": lambda: settings.OAUTH2_PROVIDER["REFRESH_TOKEN_EXPIRE_SECONDS"],
    "pool": config.pool_size,
    "rate": config.rate_limit,
    "draining": lambda: limits.CALL_S + 5,
    "idle_hours": lambda: Project().idle_hours,
    "verify_minutes": lambda: Project().verify_minutes,
    "memory": lambda: WorkspaceSettings().memory_mb * 1024**2,
    "disk": lambda: WorkspaceSettings().disk_mb * 1024**2,
    "looks": lambda: 1 / watchdog.LOOK_S,
    **{name: lambda name=name: getattr(WorkspaceSettings(), name) for name in ("cpus", "pids", "quota")},
    **{name: lambda one=one: one.checkpoint_minutes for name, one in PROFILES.items()},
}
UNITS = "bytes|[KMG]B|characters|seconds?|minutes?|hours?|days?"


class Figures(Formatter):
    def get_field(self, name, args, kwargs):
        module, _, constant = name.rpartition(".")
        if name in WORKED_OUT:
            return WORKED_OUT[name](), name
        return getattr(import_module(f"afterchat.{module or 'domain.limits'}"), constant), name

    def format_field(self, value, kind):
        if kind == "size":
            return limits.in_words(value)
        if not kind:
            return value if isinstance(value, str) else f"{value:,g}" if value < 10**6 else f"{value:,}"
        seconds = int(
            value.total_seconds() if isinstance(value, timedelta) else value * {"time": 1, "minutes": 60}[kind]
        )
        for unit, length, least in (("day", 86_400, 2), ("hour", 3600, 1), ("minute", 60, 1), ("second", 1, 1)):
            if seconds % length == 0 and (count := seconds // length) >= least:
                return f"{count} {unit}{'s' * (count > 1)}"
        raise ValueError(value)


def statements(page):
    return [Figures().format(one) for one in STATED.get(page.stem, ())]


def text_of(page):
    return " ".join(page.read_text().split())


@pytest.mark.parametrize("page", [page for page in manual.WRITTEN if page.stem in STATED], ids=lambda page: page.stem)
def test_a_page_states_its_limits_as_the_code_has_them(page):
    assert [one for one in statements(page) if text_of(page).count(one) != 1] == []


def test_every_limit_is_stated():
    templates = " ".join(one for page, some in STATED.items() if page != "README" for one in some)
    # It shows only in the waits that are worked out from it.
    stated = {"CALL_S", *re.findall(r"\{(\w+)", templates)}
    assert [name for name in vars(limits) if name.isupper() and name not in stated] == []


def test_no_limit_is_stated_again_elsewhere():
    figure = rf"(?<![\d,.])\d[\d,]* (?:{UNITS})\b"
    pages = [page for page in manual.WRITTEN if page.stem not in ("README", "measurements")]
    known = {found for page in pages for one in statements(page) for found in re.findall(figure, one)}
    again = []
    for page in pages:
        text = " ".join(manual.prose(page).split())
        for one in statements(page):
            text = text.replace(one, "")
        again += [
            f"{page.name}: {text[max(found.start() - 40, 0) : found.end()]}"
            for found in re.finditer(figure, text)
            if found[0] in known
        ]
    assert again == [], "Link to the page that has it. If it is another limit with the same figure, add it to STATED."
