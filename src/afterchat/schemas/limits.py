"""Every stated limit. docs/concepts.md lists them for users."""

TITLE_CHARS = 500
TEXT_BYTES = 1024 * 1024
TAG_CHARS = 100
TAGS = 100
CRITERIA = 200
REFS = 200
QUERY_CHARS = 2000
PAGE_ITEMS = 1000
SEARCH_HITS = 100
IMPORT_BATCH = 200

RESULT_CHARS = 20_000
BRIEFING_BYTES = 8000

# Room for a task whose every text is at its limit and written in JSON's longest escapes.
REQUEST_BYTES = 32 * 1024 * 1024
# Well inside the minute after which MCP clients give up on a call.
LOCK_WAIT_S = 30
