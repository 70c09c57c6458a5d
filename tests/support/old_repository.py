"""A repository from before Afterchat, with decision records, a TODO list and some history."""

from tests.support.importing import save
from tests.support.processes import git, repository

_RECORD = "# {}. {}\n\nDate: 2021-0{}-10\n\n## Status\n\n{}\n\n## Context\n\n{}\n\n## Decision\n\n{}\n"
_DECISIONS = (
    ("Record architecture decisions", "Accepted", "We forget why things are as they are.", "We write records."),
    (
        "Keep carts in Redis",
        "Superseded by [3. Store carts in PostgreSQL](0003-record.md)",
        "A cart is read on every page.",
        "Carts live in Redis, with an expiry of a week.",
    ),
    ("Store carts in PostgreSQL", "Accepted", "Redis lost every cart at each restart.", "Carts are rows in a table."),
    ("Prices are integer cents", "Accepted", "Floats rounded an invoice wrongly.", "All money is held in cents."),
    ("Offer a GraphQL API", "Rejected", "The app makes many requests.", "We stay with REST, which our cache knows."),
    ("Send mail from a queue", "Accepted", "A slow mail server held up the checkout.", "A worker sends all mail."),
)
FILES = {
    "README.md": "# Shop\n\nIt sells tea.\n",
    "CLAUDE.md": "Run the tests before you commit.\n",
    "TODO.md": "# TODO\n\n- [ ] Add a refund page\n- [ ] Translate the checkout\n- [x] Set up CI\n",
    "docs/install.md": "# Installing\n\nRun make.\n",
    "shop/carts.py": "CARTS = {}\n",
    "shop/prices.py": "CENTS = 100\n",
    "tests/fixtures/tasks.json": '{"tasks": [{"id": 1, "title": "A fixture"}]}',
    "tests/fixtures/TODO.md": "- [ ] A fixture\n",
} | {
    f"docs/adr/000{number}-record.md": _RECORD.format(number, title, number, *rest)
    for number, (title, *rest) in enumerate(_DECISIONS, 1)
}


def old_repository(folder):
    save(repository(folder), FILES)
    for paths, message in (("shop", "Add carts and prices"), ("docs", "Write down decisions"), (".", "List the work")):
        git(folder, "add", paths)
        git(folder, "commit", "-m", message)
    return folder
