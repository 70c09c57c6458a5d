"""Each stated limit, at it and far over it: python -m bench.limits [WORD...] [--large] [--steps]. Linux only.

Every trial has a store and a server of its own, under a cap on memory and on each step's CPU time. It runs at a quarter
of its size and then in full, so a growth of about 4 or less is a cost in line with the size.
"""

import argparse
import base64
import gzip
import http.server
import io
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import psutil

from afterchat import config
from afterchat.schemas import limits

COMMAND = str(Path(sys.executable).with_name("afterchat"))
MB = 2**20
# As far over as fits in a request.
FAR = 24 * MB
_PATIENCE = 5


@dataclass
class Step:
    name: str
    cpu_s: float
    peak_mb: float
    fault: str


class Capped:
    """A server, and commands, on one store. A call with `says` must have those words in its answer, as a refusal."""

    def __init__(self, folder: Path, memory: int, cpu_s: int, mock: str) -> None:
        self.folder, self.cpu_s, self.mock, self.steps, self.key = folder, cpu_s, mock, [], ""
        self.memory, self.capped = memory, ["prlimit", f"--data={memory}", "--core=0"]
        self.env = {name: value for name, value in os.environ.items() if name not in config.VARIABLES}
        self.env |= {"AFTERCHAT_HOME": str(folder / "home"), "AFTERCHAT_EMBEDDINGS": "off"}
        self.env["AFTERCHAT_FETCH_HOSTS"] = mock.removeprefix("http://")

    def prepare(self) -> None:
        """A backup loads all that a server does, so every table is made."""
        run = partial(subprocess.check_output, env=self.env, stderr=subprocess.DEVNULL)
        run([COMMAND, "backup", self.folder / "empty.zip"])
        self.token = json.loads(run([COMMAND, "user", "token", "--as-owner", "--json"]))["token"]

    def copied_to(self, folder: Path) -> "Capped":
        shutil.copytree(self.folder / "home", folder / "home")
        other = Capped(folder, self.memory, self.cpu_s, self.mock)
        other.token = self.token
        return other

    @contextmanager
    def serving(self) -> Iterator[None]:
        serve = [*self.capped, COMMAND, "serve", "--port", "0"]
        with psutil.Popen(serve, env=self.env, cwd=self.folder, stdout=subprocess.PIPE, text=True) as self.server:
            try:
                link = next(line.strip() for line in self.server.stdout if "/sign-in/" in line)
                with httpx2.Client(base_url=link.partition("/sign-in/")[0], trust_env=False, timeout=None) as self.http:
                    self.http.get(link)
                    self.api("", "configure_workspaces", native=True)
                    yield
            finally:
                self.server.terminate()

    def start(self, key: str) -> None:
        self.key = key
        self.api("", "create_project", key=key)
        self.agent = json.loads(self.api("", "add_agent", name=key, write=key, exec=True))["token"]
        # So that no step pays for loading code.
        self.tool("", "create_note", project=key, title="First")
        self.page("", f"/r/{key}-N1")
        self.steps = []

    def _cpu_s(self) -> float:
        return sum(self.server.cpu_times()[:4])

    def _note(self, name: str, cpu_s: float, peak_kb: int, text: str, is_refused: bool, says: str | None) -> str:
        is_right = says in text if says else not is_refused
        self.steps += [Step(name, cpu_s, peak_kb / 1024, "" if is_right else text[:200] or "no answer")] * bool(name)
        if not (name or is_right):
            raise RuntimeError(text[:300])
        return text

    def send(self, name: str, method: str, path: str, says: str | None = None, token: str = "", **request: Any) -> str:
        proc, before = Path(f"/proc/{self.server.pid}"), self._cpu_s()
        (proc / "clear_refs").write_text("5")  # The peak begins afresh.
        self.server.rlimit(resource.RLIMIT_CPU, (int(before) + 1 + self.cpu_s, resource.RLIM_INFINITY))
        headers = {"Accept": "application/json, text/event-stream"} | request.pop("headers", {})
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            answer = self.http.request(method, path, headers=headers, **request)
        except httpx2.TransportError as error:
            raise RuntimeError(f"{name}: the server has ended, as it does at a cap ({error})") from None
        peak = int(re.search(r"VmHWM:\s+(\d+)", (proc / "status").read_text())[1])
        is_refused = answer.is_error or (path == "/mcp" and answer.json().get("result", {}).get("isError", True))
        return self._note(name, self._cpu_s() - before, peak, answer.text, is_refused, says)

    def api(self, step: str, operation: str, /, says: str | None = None, **arguments: Any) -> str:
        return self.send(step, "POST", f"/api/{operation}", says, self.token, json=arguments)

    def tool(self, step: str, tool: str, /, says: str | None = None, **arguments: Any) -> str:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        return self.send(step, "POST", "/mcp", says, self.agent, json=call)

    def page(self, step: str, path: str, **query: str) -> str:
        return self.send(step, "GET", path, params=query, headers={"Accept": "text/html"})

    def upload(self, step: str, content: Any, name: str, says: str | None = None, **request: Any) -> str:
        where = {"project": self.key, "name": name}
        return self.send(step, "PUT", "/api/files", says, self.token, params=where, content=content, **request)

    @contextmanager
    def patient(self) -> Iterator[None]:
        """For work that no call waits for."""
        self.cpu_s *= _PATIENCE
        yield
        self.cpu_s //= _PATIENCE

    def indexed(self, ref: str) -> None:
        """As part of the step that stored it, which leaves to the background whatever takes long."""
        with self.patient():
            self.api("index", "reindex", file=ref)
        rest, step = self.steps.pop(), self.steps[-1]
        step.cpu_s, step.peak_mb = step.cpu_s + rest.cpu_s, max(step.peak_mb, rest.peak_mb)
        step.fault = step.fault or rest.fault

    def command(self, step: str, *arguments: object, says: str | None = None) -> str:
        """Under GNU time, since a child of this process would count this one's memory as its own."""
        capped = [*self.capped, f"--cpu={self.cpu_s}", "time", "-f", "%U %S %M", COMMAND]
        done = subprocess.run(
            [*capped, *map(str, arguments), "-p", self.key], env=self.env, capture_output=True, text=True, input=""
        )
        said, _, used = (done.stdout + done.stderr).rstrip().rpartition("\n")
        user, system, peak = used.split()
        text = said if says and says in said else said[-200:]
        return self._note(step, float(user) + float(system), int(peak), text, bool(done.returncode), says)


def filled(size: int, unit: str | Callable[[int], str], *, in_bytes: bool = True) -> str:
    pieces, length = [unit * (size // len(unit) + 1)] if isinstance(unit, str) else [], 0
    while callable(unit) and length < size:
        pieces.append(unit(len(pieces)))
        length += len(pieces[-1])
    return "".join(pieces).encode()[:size].decode(errors="ignore") if in_bytes else "".join(pieces)[:size]


def word(number: int) -> str:
    return "".join("bcdfghklmn"[int(digit)] + "aeo"[at % 3] for at, digit in enumerate(str(number * 7919 % 1_000_003)))


# KEY stands for the trial's project.
SHAPES: dict[str, str | Callable[[int], str]] = {
    "prose": lambda n: word(n % 5000) + (" " if n % 12 else ".\n"),
    "no word twice": lambda n: f"{word(n)}{n} ",
    "one word": "a",
    "camelCase": "aB",
    "capitals": "A",
    "underscores": "_",
    "newlines": lambda n: "\n" * 100_000 + "x",
    "spaces": lambda n: " " * 100_000 + "x",
    "short lines": "a\n",
    "refs": lambda n: f"KEY-N{n + 1} ",
    "false citations": lambda n: f"OTHER-F{n % 100 + 1}:a",
    "boxes": lambda n: f"- [ ] {word(n)}\n",
    "combining marks": "\u0301\u0316",
    "ligatures": "\ufdfa",
    "Han": lambda n: chr(0x4E00 + n * n % 19_997),
    "token starts": "eyJaaaaaaaaaaaa.-----BEGIN PRIVATE KEY-----\nAb: ",
}
MARKDOWN: dict[str, str | Callable[[int], str]] = {
    "quotes": "> ",
    "lists": "- ",
    "list items": "- a\n",
    "brackets": "[",
    "links": "[a](",
    "images": "![",
    "emphasis": "*a **a ",
    "backticks": lambda n: "`" * n + "a",
    "addresses": "http://a.b/",
    "at signs": "a@b.",
    "entities": "&#x",
    "a wide table": lambda n: ("a|" * 5000 + "\n" + "-|" * 5000 + "\n") if not n else "a\n",
    "definitions": lambda n: "[a]: http://a.b/" + "c" * 10_000 + "\n\n" if not n else "[a] ",
}


def text(shape: Any, at: Capped, share: float) -> None:
    body = filled(int(limits.TEXT_BYTES * share) - 8, shape).replace("KEY", at.key)
    note, task, start = f"{at.key}-N2", f"{at.key}-1", body[:40].strip() or "x"
    at.tool("create", "create_note", project=at.key, title="Long", body=f"{body} walrus")
    at.tool("read", "get", refs=[note])
    at.tool("search", "search", query=f"walrus {start}", project=at.key)
    at.tool("exact search", "search", query=start, exact=True, project=at.key)
    at.page("page", f"/r/{note}")
    at.tool("edit", "update_note", ref=note, body=f"otter {body}", if_revision=1)
    at.tool("diff", "get", refs=[note], revision=2)
    at.page("diff page", f"/r/{note}", revision="2")
    at.tool("task", "create_task", project=at.key, title="Longer", context=f"{body} x", link=[note])
    at.tool("start", "start_work", task=task)
    at.tool("handover", "log_work", task=task, kind="handover", text=f"{body} x", next_action="Go")
    at.tool("briefing", "briefing", project=at.key)
    at.tool("history", "history", project=at.key)
    at.page("task page", f"/r/{task}")
    at.page("Today", "/", project=at.key)
    at.page("Memory", "/memory", project=at.key)


def markdown(shape: Any, at: Capped, share: float) -> None:
    body = filled(int(limits.MARKDOWN_CHARS * share), shape)
    at.tool("", "create_note", project=at.key, title="Marked", body=body)
    at.page("page", f"/r/{at.key}-N2")


def query(shape: Any, at: Capped, share: float) -> None:
    words = filled(int(limits.QUERY_CHARS * share) - 3, shape, in_bytes=False).replace("KEY", at.key) + "x"
    at.tool("", "create_note", project=at.key, title="Like it", body=filled(100_000, shape).replace("KEY", at.key))
    at.tool("search", "search", query=words, project=at.key)
    at.tool("phrase", "search", query=f'"{words}"', project=at.key)
    at.tool("exact", "search", query=words, exact=True, project=at.key)
    at.page("page", "/search", q=words, project=at.key)
    at.page("suggestions", "/search/suggestions", q=words, project=at.key)


def inline_file(shape: Any, at: Capped, share: float) -> None:
    content = filled(int(limits.INLINE_BYTES * share) - 8, filled(MB, shape).replace("KEY", at.key)) + " walrus"
    at.tool("create", "create_file", project=at.key, name="a.txt", base64=base64.b64encode(content.encode()).decode())
    at.indexed(f"{at.key}-F1")
    at.tool("read", "read_file", ref=f"{at.key}-F1", lines="-50")
    at.tool("find", "read_file", ref=f"{at.key}-F1", find="walrus")
    at.tool("search", "search", query="walrus", project=at.key, says=f"{at.key}-F1")
    at.page("page", f"/r/{at.key}-F1")


def diff(at: Capped, share: float) -> None:
    """Lines that repeat just too seldom for difflib to pass over them, and match one by one."""
    lines = [f"line {number % 100}" for number in range(int(2000 * share))]
    at.tool("", "create_note", project=at.key, title="Lines", body="\n".join(lines))
    changed = [line if number % 2 else "other" for number, line in enumerate(lines[:-1])]
    at.tool("edit", "update_note", ref=f"{at.key}-N2", body="\n".join(changed), if_revision=1)
    at.tool("diff", "get", refs=[f"{at.key}-N2"], revision=2)


def fields(at: Capped, share: float) -> None:
    def some(most: int, make: Callable[[int], Any]) -> list[Any]:
        return [make(number) for number in range(1, int(most * share) + 1)]

    key, task, title = at.key, f"{at.key}-{int(limits.REFS * share) + 1}", "\ufdfa" * limits.TITLE_CHARS
    others = some(limits.REFS, lambda n: at.tool("", "create_task", project=key, title=word(n)) and f"{key}-{n}")
    at.tool("name", "create_file", project=key, name="я" * limits.NAME_CHARS, text="line\n" * 1000)
    tags = some(limits.TAGS, lambda n: f"{n}".ljust(limits.TAG_CHARS, "\ufdfa"))
    criteria = some(limits.CRITERIA, lambda n: f"{n} ".ljust(limits.TEXT_BYTES // limits.CRITERIA, "c"))
    cites = " ".join(some(limits.REFS, lambda n: f"{key}-F1#L{n}"))
    given = {"tags": tags, "acceptance": criteria, "blocked_by": others, "link": others, "context": cites}
    at.tool("create", "create_task", project=key, title=title, **given)
    at.tool("read", "get", refs=[task, *others[1:]])
    at.page("page", f"/r/{task}")
    at.tool("unlink", "update_task", ref=task, unlink=others)
    globs = some(limits.REFS, lambda n: f"{n}".ljust(500, "*").replace("**", "a*"))
    at.tool("paths", "create_note", project=key, title="Paths", paths=globs[: limits.NOTE_PATHS])
    at.tool("scope", "start_work", task=task, scope=globs)
    at.tool("two scopes", "start_work", task=others[0], scope=[f"x{one[:-1]}" for one in globs])
    at.tool("checkpoint", "log_work", task=task, kind="checkpoint", text="я" * limits.CHECKPOINT_CHARS)
    at.tool("finish", "finish_work", task=task, outcome="completed", loose_ends=some(limits.LOOSE_ENDS, word))
    verdicts = some(limits.CRITERIA, lambda n: {"criterion": n, "result": "pass", "evidence": "e" * 5000})
    at.api("review", "review_work", task=task, verdicts=verdicts)
    at.page("board", "/board", project=key)


def pages(at: Capped, share: float) -> None:
    most = int(limits.PAGE_ITEMS * share)
    (sheet := at.folder / "tasks.csv").write_text("title\n" + "".join(f"walrus {word(n)}\n" for n in range(most)))
    at.command("", "import", sheet)
    for name in ("list_items", "history"):
        at.api(name, name, project=at.key, limit=10**9)
    at.api("search", "search", query="walrus", project=at.key, limit=10**9)


def zipped(members: int) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number in range(members):
            archive.writestr(f"logs/{number}.txt", f"{word(number)}\n")
    return content.getvalue()


def zeros(size: int) -> bytes:
    """A tar.gz with one member."""
    member = tarfile.TarInfo("zeros")
    member.size = size
    return gzip.compress(member.tobuf()) + gzip.compress(bytes(MB)) * (size // MB + 1)


def archive(at: Capped, share: float) -> None:
    at.upload("members", zipped(int(limits.MEMBERS * share)), "a.zip")
    at.indexed(f"{at.key}-F1")
    at.tool("list", "read_file", ref=f"{at.key}-F1", says="logs/1.txt")
    at.tool("find", "read_file", ref=f"{at.key}-F1", find="walrus")
    at.page("page", f"/r/{at.key}-F1")
    at.upload("unpacked", zeros(int(limits.UNPACKED_BYTES * share) - 2 * MB), "a.tar.gz")


def noise(size: int) -> Iterator[bytes]:
    piece = random.Random(0).randbytes(MB)
    return (piece for _ in range(size // MB))


def largest_file(at: Capped, share: float) -> None:
    at.upload("upload", noise(int(limits.FILE_BYTES * share)), "a.bin")
    at.page("page", f"/r/{at.key}-F1")


class Mock(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(302 if self.path == "/circle" else 200)
        self.send_header("Location", "/circle")
        self.end_headers()
        with suppress(OSError, ValueError):
            self.wfile.writelines(noise(int(self.path[1:])))

    def log_message(self, *_: Any) -> None:
        pass


def url(at: Capped, share: float) -> None:
    at.tool("fetch", "create_file", project=at.key, url=f"{at.mock}/{int(limits.URL_BYTES * share)}")


def request(unit: str, at: Capped, share: float) -> None:
    arguments = f'{{"title": "T", "tags": [{unit * (int(limits.REQUEST_BYTES * share - 200) // len(unit))}"a", "b"]}}'
    call = f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"create_note","arguments":{arguments}}}}}'
    as_json = {"Content-Type": "application/json"}
    at.send("API", "POST", "/api/create_note", "Send fewer", at.token, content=arguments, headers=as_json)
    at.send("MCP", "POST", "/mcp", "Send fewer", at.agent, content=call, headers=as_json)


def workspace(at: Capped, share: float) -> None:
    secret = {"secret": filled(int(limits.SECRET_BYTES * share), SHAPES["prose"]), "allow": at.key}
    names = [f"{at.key}{number}" for number in range(int(limits.BOUND_CREDENTIALS * share))]
    for name in names:
        at.api("", "add_credential", name=name, file=name, **secret | {"secret": name + secret["secret"][len(name) :]})
    made = at.tool("credentials", "create_workspace", project=at.key, executor="native", credentials=names)
    run = partial(at.tool, workspace=(ref := re.search(r"WS-\d+", made)[0]), wait_s=40, says="exit")
    size = int(limits.COMMAND_BYTES * share)
    variables = {f"V{number}": "v" * (size // limits.VARIABLES) for number in range(limits.VARIABLES)}
    run("command", "exec", command="true #".ljust(size, "a"), env=variables)
    run("input", "exec", command="wc -c", stdin="a" * int(limits.TEXT_BYTES * share))
    run("output", "exec", command=f"yes | head -c {int(limits.PRINTED_BYTES * share)}")
    at.page("page", f"/r/{ref}")
    run("", "exec", command=f"head -c {int(limits.WORKSPACE_FILE_BYTES * share)} /dev/urandom > a.bin")
    at.tool("save", "create_file", project=at.key, source=f"{ref}:a.bin")
    at.tool("write", "write_workspace_file", workspace=ref, path="a.txt", text="a" * int(limits.INLINE_BYTES * share))
    at.tool("read", "read_file", ref=f"{ref}:a.txt")


def markdown_folder(folder: Path, files: int, suffix: str = ".md") -> Path:
    folder.mkdir()
    for number in range(files):
        (folder / f"{number}{suffix}").write_text(f"# {word(number)}\n\nSee [[{number + 1}]].\n")
    return folder


def sheet_of(file: Path, rows: int, chars: int = 0) -> Path:
    with file.open("w") as out:
        out.write("title,description\n")
        out.writelines(f"{word(n)} {n},{filled(chars, f'{word(n)} ')}\n" for n in range(rows))
    return file


def imports(at: Capped, share: float) -> None:
    """Reading and checking them. Writing is in batches, each at the cost of as many creates."""
    rows, files = int(limits.IMPORT_RECORDS * share), int(limits.IMPORT_FILES * share)
    with at.patient():
        at.command("records", "import", "--dry-run", sheet_of(at.folder / "a.csv", rows))
        at.command("files", "import", "--dry-run", markdown_folder(at.folder / at.key, files))
        at.command("bytes", "import", "--dry-run", sheet_of(at.folder / "b.csv", int(2600 * share), 100_000))
    front = filled(int(limits.FRONT_MATTER_CHARS * share) - 20, lambda n: f"k{n}: [[[{n}]]]\n").rpartition("\n")[0]
    (note := at.folder / "front.md").write_text(f"---\n{front}\n---\nWords")
    at.command("front matter", "import", note)


def over_arguments(at: Capped, share: float) -> None:
    long, many, task = "a" * FAR, [f"a{number}" for number in range(FAR // 12)], f"{at.key}-1"
    at.tool("", "create_task", project=at.key, title="A task")
    at.tool("", "start_work", task=task)
    create = partial(at.tool, project=at.key, title="T")
    for name, value in (("title", "a " * (FAR // 2)), ("context", long), ("tags", [long])):
        create(name, "create_task", says="over the limit", **{name: value})
    for name in ("acceptance", "tags", "link"):
        create(f"many {name}", "create_task", says="Send fewer", **{name: many})
        create(f"{name} in a string", "create_task", says="Send fewer", **{name: "a\n" * (FAR // 3)})
    create("paths", "create_note", says="Send fewer", paths=many)
    create("citations", "create_note", says="Split it", body=" ".join(f"{at.key}-F1#L{n}" for n in range(1, 55_000)))
    at.tool("ref", "get", refs=[long], says="too long")
    at.tool("checkpoint", "log_work", task=task, kind="checkpoint", text="a" * MB, says="600 characters")
    at.tool("loose ends", "finish_work", task=task, outcome="completed", loose_ends=many, says="Send fewer")
    at.tool("query", "search", query=long, says="2,000")
    at.tool("name", "create_file", project=at.key, name=long, text="a", says="255")
    at.tool("inline file", "create_file", project=at.key, text=long, says="over the limit")
    at.tool("command", "exec", workspace="WS-1", command=long, says="100,000 bytes")
    at.tool("variables", "exec", workspace="WS-1", command="true", env="A=a " * (FAR // 4), says="Use a file")
    at.api("secret", "add_credential", name="a", env="A", secret=long, says="65536")
    at.api("password", "set_password", password=long, says="1000")


def over_bytes(at: Capped, share: float) -> None:
    for name, path, token in (("API", "/api/get", at.token), ("MCP", "/mcp", at.agent), ("form", "/sign-in", "")):
        at.send(name, "POST", path, "over the limit", token, content=bytes(4 * limits.REQUEST_BYTES))
    with (sparse := at.folder / "sparse.csv").open("wb") as file:
        file.truncate(100 * limits.FILE_BYTES)
    at.command("file", "file", "add", sparse, says="over the limit")
    at.command("import", "import", sparse, says="over the limit")
    at.tool("URL", "create_file", project=at.key, url=f"{at.mock}/{2**40}", says="over the limit")
    at.tool("redirects", "create_file", project=at.key, url=f"{at.mock}/circle", says="redirect")
    at.upload("members", zipped(20 * limits.MEMBERS), "a.zip", says="10,000")
    at.upload("unpacked", zeros(10 * limits.UNPACKED_BYTES), "a.tar.gz", says="2 GB")
    ref = re.search(r"WS-\d+", at.tool("", "create_workspace", project=at.key, executor="native"))[0]
    at.tool("output", "exec", workspace=ref, command="yes", wait_s=40, says="256 MB")
    at.tool("", "exec", workspace=ref, command="truncate -s 100G a.bin")
    at.tool("workspace's file", "create_file", project=at.key, source=f"{ref}:a.bin", says="100 MB")


def over_imports(at: Capped, share: float) -> None:
    (rows := at.folder / "a.csv").write_text("title\n" + "a\n" * (100 * MB))
    at.command("rows", "import", rows, says="100,000")
    (issues := at.folder / "a.json").write_text("[" + '{"number":1,"title":"a","state":"open"},' * 5_000_000 + "{}]")
    at.command("issues", "import", issues, says="100,000")
    issues.write_text("[" * MB)
    at.command("depth", "import", issues, says="deep")
    at.command("files", "import", markdown_folder(at.folder / "notes", 3 * limits.IMPORT_FILES), says="20,000")


def over_rates(at: Capped, share: float) -> None:
    def until_refused(name: str, path: str, most: int, **request: Any) -> None:
        for _ in range(most):
            at.http.post(path, **request)
        at.send(name, "POST", path, "Too many", **request)

    at.http.cookies.clear()
    at.http.get("/sign-in")
    form = {"csrfmiddlewaretoken": at.http.cookies["afterchat_csrf"], "username": "owner", "password": "a" * 200_000}
    until_refused("passwords", "/sign-in", 5, data=form)
    until_refused("registrations", "/oauth/register", 30, json={"redirect_uris": ["http://127.0.0.1/back"]})
    until_refused("strangers", "/api/get", 600)


Trial = Callable[[Capped, float], None]
TRIALS: dict[str, Trial] = {
    **{f"text, {name}": partial(text, shape) for name, shape in SHAPES.items()},
    **{f"Markdown, {name}": partial(markdown, shape) for name, shape in MARKDOWN.items()},
    **{f"query, {name}": partial(query, SHAPES[name]) for name in ("prose", "refs", "ligatures", "Han", "camelCase")},
    **{
        f"inline file, {name}": partial(inline_file, SHAPES[name])
        for name in ("prose", "one word", "newlines", "combining marks", "ligatures", "Han")
    },
    **{f"request, {name}": partial(request, unit) for name, unit in (("strings", '"a",'), ("lists", "[],"))},
    **{one.__name__.replace("_", " "): one for one in (diff, fields, pages, archive, url, workspace, imports)},
    **{one.__name__.replace("_", " "): one for one in (over_arguments, over_bytes, over_imports, over_rates)},
}


def tried(name: str, trial: Trial, at: Capped, *, each_step: bool) -> bool:
    """Prints its line, and returns whether all was as it should be."""
    quarter, faults = {}, []
    with at.serving():
        try:
            if not name.startswith("over"):
                at.start("ONE")
                trial(at, 0.25)
                quarter, faults = {step.name: step.cpu_s for step in at.steps}, [one for one in at.steps if one.fault]
            at.start("TWO")
            trial(at, 1)
        except RuntimeError as error:
            at.steps.append(Step("ended", 0, 0, str(error)))
    slowest, peak = max(at.steps, key=lambda step: step.cpu_s), max(step.peak_mb for step in at.steps)
    for step in at.steps if each_step else [slowest]:
        # CPU time is counted in hundredths of a second.
        growth = f"{step.cpu_s / quarter[step.name]:.1f}" if quarter.get(step.name, 0) >= 0.05 else ""
        print(f"{name:<30}{step.name:<24}{step.cpu_s:>7.2f}{growth:>8}{step.peak_mb if each_step else peak:>9.0f}")
    for step in (faults := faults + [one for one in at.steps if one.fault]):
        print(f"  FAILED {step.name}: {' '.join(step.fault.split())}")
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the trials whose names have one of these")
    parser.add_argument("--large", action="store_true", help="also the file of 1 GB")
    parser.add_argument("--steps", action="store_true", help="print every step, and not only the slowest")
    parser.add_argument("--memory", type=int, default=2048, metavar="MB")
    parser.add_argument("--cpu", type=int, default=30, metavar="SECONDS")
    given = parser.parse_args()
    trials, failed = TRIALS | ({"largest file": largest_file} if given.large else {}), False
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{'Trial':<30}{'Step' if given.steps else 'Slowest step':<24}{'CPU s':>7}{'Growth':>8}{'Peak MB':>9}")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock, tempfile.TemporaryDirectory() as first:
        empty = Capped(Path(first), given.memory * MB, given.cpu, f"http://127.0.0.1:{mock.server_port}")
        empty.prepare()
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        for name in (one for one in trials if not given.words or any(part in one for part in given.words)):
            with tempfile.TemporaryDirectory() as folder:
                failed |= not tried(name, trials[name], empty.copied_to(Path(folder)), each_step=given.steps)
    sys.exit(failed)


if __name__ == "__main__":
    main()
