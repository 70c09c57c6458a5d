"""Stands between an MCP client and a stdio server, and writes each call with its answer to a file, as JSON Lines.

Usage: recorder.py LOG FOLDER COMMAND...
"""

import json
import subprocess
import sys
import threading
from pathlib import Path


def record(log: Path, tool: str, arguments: object, answer: str, *, is_wrong: bool) -> None:
    with log.open("a", encoding="utf-8") as file:
        print(json.dumps({"tool": tool, "arguments": arguments, "answer": answer, "is_wrong": is_wrong}), file=file)


def main(log: str, folder: str, *command: str) -> int:
    asked = {}

    def pass_on() -> None:
        with server.stdin:
            # Unbuffered, since Python cannot end while a thread holds the buffer's lock.
            for line in sys.stdin.buffer.raw:
                if b"tools/call" in line and (message := json.loads(line)).get("method") == "tools/call":
                    asked[message["id"]] = message["params"]
                server.stdin.write(line)
                server.stdin.flush()

    server = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    threading.Thread(target=pass_on, daemon=True).start()
    for line in server.stdout:
        message = json.loads(line)
        if "method" not in message and (call := asked.pop(message.get("id"), None)):
            result = message.get("result") or {"isError": True, "content": [{"text": message["error"]["message"]}]}
            answer = "\n".join(one.get("text", "") for one in result["content"])
            record(Path(log), call["name"], call.get("arguments"), answer, is_wrong=bool(result.get("isError")))
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    return server.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
