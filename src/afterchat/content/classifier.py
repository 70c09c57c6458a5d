"""Running the program that judges workspaces' commands."""

import json
import os
import subprocess

from afterchat.content import masking
from afterchat.domain import limits
from afterchat.system import shell
from afterchat.warm.sides import in_callers_process

_ANSWER_BYTES = 20_000


@in_callers_process
def ask(classifier: str, about: dict[str, object]) -> tuple[int, str] | None:
    """Give its exit code and its answer, or None if its time runs out. Raises OSError if it cannot be run."""
    try:
        done = subprocess.run(
            shell.words(classifier),
            input=json.dumps(about).encode(),
            capture_output=True,
            cwd="/",
            timeout=limits.CLASSIFIER_S,
        )
    except subprocess.TimeoutExpired:
        return None
    # It has this process's environment. Its answer is masked before it is cut, since half a token is not recognised.
    return done.returncode, masking.scrubbed(done.stdout[:_ANSWER_BYTES].decode("utf-8-sig", "replace"), os.environ)
