"""The limits that users meet. tests/docs/test_limits.py says which page of docs/ states each."""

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
IMPORT_BYTES = 256 * 1024**2
IMPORT_RECORDS = 100_000
IMPORT_FILES = 20_000
IMPORT_FOLDER_ENTRIES = 200_000
IMPORT_DEPTH = 32
FRONT_MATTER_CHARS = 64 * 1024

CHECKPOINT_CHARS = 600
LOOSE_ENDS = 50
VERIFY_OUTPUT_BYTES = 8 * 1024**2

NAME_CHARS = 255
REF_CHARS = 4000
FILE_BYTES = 1024**3
URL_BYTES = 100 * 1024**2
INLINE_BYTES = 20 * 1024**2
MEMBERS = 10_000
UNPACKED_BYTES = 2 * 1024**3
# Of one file's text. Embedding it takes about a minute.
MEANING_BYTES = 2 * 1024**2
PICTURE_PIXELS = 1568
# In base64 this stays under the megabyte at which some clients refuse a result.
PICTURE_BYTES = 700_000
EXTRACTION_MEMORY = 2 * 1024**3
EXTRACTION_S = 300
FETCH_S = 40
SIGNED_LINK_S = 15 * 60

WORKSPACE_MINUTES = 24 * 60
MOST_WORKSPACE_MINUTES = 7 * 24 * 60
# Linux takes 128 KB for one variable, and a command is handed over as one.
COMMAND_BYTES = 100_000
VARIABLES = 100
COMMANDS = 10_000
RUNNING_COMMANDS = 32
EXEC_WAIT_S = 15
MOST_EXEC_WAIT_S = 40
EXEC_TIMEOUT_S = 30 * 60
OUTPUT_HEAD_BYTES = 7 * 1024**2
OUTPUT_TAIL_BYTES = 1024**2
PRINTED_BYTES = 256 * 1024**2
WORKSPACE_OUTPUT_BYTES = 100 * 1024**2
WORKSPACE_FILE_BYTES = 100 * 1024**2
SECRET_BYTES = 64 * 1024
BOUND_CREDENTIALS = 20
CLASSIFIER_S = 10
ENROLMENT_S = 10 * 60

PASSWORD_CHARS = 1000
SIGN_IN_LINK_S = 24 * 3600
# The link that `serve` prints may end up in a service's log.
FIRST_LINK_S = 3600
SIGN_INS_OF_A_NAME_FROM_AN_ADDRESS = "5 per 15 minutes"
SIGN_INS_FROM_AN_ADDRESS = "30 per 15 minutes"
SIGN_INS_OF_A_NAME = "50 per hour"
REGISTRATIONS_FROM_AN_ADDRESS = "30 per hour"
REGISTRATIONS = "1000 per day"
CLIENT_METADATA_BYTES = 16 * 1024
FORM_BYTES = 256 * 1024

# A longer text is shown as it was written, since formatting it would take seconds.
MARKDOWN_CHARS = 100_000
RESULT_CHARS = 20_000
BRIEFING_BYTES = 8000
PAGE_BYTES = 3000
GLOBAL_PAGE_BYTES = 1000
DESK_ENTRIES = 15
DESK_DAYS = 45
NOTE_PATHS = 50
START_TOKENS = 18_000

# Room for a task whose every text is at its limit and written in JSON's longest escapes.
REQUEST_BYTES = 32 * 1024 * 1024
# Keys and values of its JSON. An import's fullest batch has a third as many.
REQUEST_VALUES = 200_000
OUTLINE_VALUES = 2_000_000
# Well inside the minute after which MCP clients give up on a call.
LOCK_WAIT_S = 30
CALL_S = 45
# It leaves time to store the output and finish.
VERIFY_WAIT_S = 30


def in_words(size: int) -> str:
    for unit, name in ((1024**3, "GB"), (1024**2, "MB"), (1024, "KB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size} byte{'s' * (size != 1)}"
