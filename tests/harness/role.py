"""A scripted role. It does what the JSON file in its argument says for this step and turn, and logs the turn."""

import json
import os
import subprocess
import sys
from pathlib import Path

script = Path(sys.argv[1])
step, task = (os.environ[f"AFTERCHAT_HARNESS_{name}"] for name in ("STEP", "TASK"))
log = script.with_suffix(".log")
earlier = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
seen = {name: os.environ.get(f"AFTERCHAT_{name.upper()}") for name in ("agent", "token", "harness_conversation")}
with log.open("a") as file:
    print(json.dumps({"step": step, "task": task, "prompt": sys.stdin.read(), **seen}), file=file)
commands = json.loads(script.read_text())[step]
command = commands[min(sum(one["step"] == step for one in earlier), len(commands) - 1)]
sys.exit(subprocess.run(command, shell=True, env=os.environ | {"TASK": task}).returncode)
