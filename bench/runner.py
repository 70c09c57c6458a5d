"""What an idle remote runner costs. Run: python -m bench.runner"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.processes import COMMAND, afterchat, afterchat_json, serving


def idle(process: psutil.Process, seconds: int) -> dict[str, float]:
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    used = sum(process.cpu_times()[:2]) - before
    return {"resident MB": round(process.memory_info().rss / 1e6, 1), "% of a core": round(100 * used / seconds, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AFTERCHAT_HOME=home, AFTERCHAT_EMBEDDINGS="off")
        os.chdir(home)
        afterchat("project", "add", "SHOP")
        token = afterchat_json("runner", "enroll", "laptop", "--as-owner")["token"]
        with serving("--no-runner") as server:
            command = [*COMMAND, "runner", "start", "--url", server.url, "--token", token, "--executor", "native"]
            its_own = os.environ | {"AFTERCHAT_HOME": str(Path(home, "laptop")), "HOME": home}
            with subprocess.Popen(command, env=its_own) as runner:
                try:
                    while not afterchat_json("runner", "list")["items"][0]["online"]:
                        time.sleep(0.2)
                    figures = {"at the start": idle(process := psutil.Process(runner.pid), seconds)}
                    afterchat("workspace", "create", "--project", "SHOP", "--runner", "laptop")
                    afterchat("workspace", "exec", "WS-1", "--json", "seq 3000000")
                    afterchat("workspace", "destroy", "WS-1")
                    figures["after 22 MB of output"] = idle(process, seconds)
                finally:
                    runner.terminate()
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
