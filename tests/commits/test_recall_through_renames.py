import os
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from afterchat.store.models import Placement
from tests.support.processes import git
from tests.support.work import write


def days_ago(days):
    return timezone.now() - timedelta(days=days)


@pytest.fixture
def commit(here, shop):
    """Commit all changes some days ago, and index them."""

    def run(days):
        git(shop, "add", "--all")
        then = os.environ | {"GIT_COMMITTER_DATE": f"{days_ago(days):%Y-%m-%dT%H:%M:%SZ}"}
        command = ["git", "-C", shop, "-c", "user.name=T", "-c", "user.email=t@e", "commit", "-qm", f"Day {days}"]
        subprocess.run(command, env=then, check=True)
        here.search(query="day")

    return run


@pytest.fixture(autouse=True)
def renamed(here, shop, commit):
    write(shop, "src/mail.py", "Sends mail")
    commit(9)
    here.note("Retry twice", paths="src/mail.py")
    Placement.objects.update(written_at=days_ago(8))
    assert told(here, "src/mailer.py") == []
    git(shop, "mv", "src/mail.py", "src/mailer.py")
    commit(7)


def told(actor, file):
    return [one.title for one in actor.recall(files=[file]).items]


def test_a_note_follows_its_file(here, shop, commit):
    assert told(here, "src/mailer.py") == ["Retry twice"]
    git(shop, "mv", "src/mailer.py", "post.py")
    commit(6)
    assert told(here, "post.py") == ["Retry twice"]


def test_a_note_follows_its_file_back(here, shop, commit):
    git(shop, "mv", "src/mailer.py", "src/mail.py")
    commit(6)
    assert told(here, "src/mail.py") == ["Retry twice"]


def test_a_new_file_of_the_old_name_has_its_own_notes(here, shop, commit):
    write(shop, "src/mail.py", "Something else")
    assert told(here, "src/mail.py") == []
    commit(6)
    here.note("Of the new file", paths="src/mail.py")
    assert told(here, "src/mail.py") == ["Of the new file"]
    assert told(here, "src/mailer.py") == ["Retry twice"]
