"""How long a hook waits."""

import threading
from collections.abc import Callable
from typing import Any

INPUT_S = 0.5
# For Afterchat to load, or to replace a hung warm process.
START_S = 10
ANSWER_S = 3
# A prompt's search may first have to open the model.
SEARCH_S = 5


def within(seconds: float, work: Callable[[], Any]) -> Any:
    outcome: dict[str, Any] = {}

    def run() -> None:
        try:
            outcome["result"] = work()
        except Exception as error:  # noqa: BLE001
            outcome["error"] = error

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if "result" not in outcome:
        raise outcome.get("error") or TimeoutError(f"The store did not answer in {seconds} seconds.")
    return outcome["result"]
