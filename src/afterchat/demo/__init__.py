"""A throwaway store with a made-up project in it, for `afterchat serve --demo`."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterchat import config


@contextmanager
def thrown_away() -> Iterator[Path]:
    """Make a temporary folder for the demo. Until it ends, this process knows of no other store."""
    # The default would end the process before the folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="afterchat-demo-", ignore_cleanup_errors=True) as folder:
        for name in (*config.store_variables(), "AFTERCHAT_URL", "AFTERCHAT_TOKEN"):
            os.environ.pop(name, None)
        os.environ["AFTERCHAT_HOME"] = str(Path(folder, "store"))
        # A look around is not worth the model's download.
        os.environ.setdefault("AFTERCHAT_EMBEDDINGS", "off")
        yield Path(folder)
