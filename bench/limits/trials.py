"""The trials: at each limit, for a `share` of it, and then far over."""

import base64
import random
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from afterchat.domain import limits
from bench.limits.capped import Capped
from bench.limits.inputs import MARKDOWN, MB, SHAPES, filled, markdown_folder, noise, sheet_of, word, zeros, zipped

# As far over as fits in a request.
FAR = 24 * MB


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
    at.api("", "update_project", key=key, require_review=True)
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


def archive(at: Capped, share: float) -> None:
    at.upload("members", zipped(int(limits.MEMBERS * share)), "a.zip")
    at.indexed(f"{at.key}-F1")
    at.tool("list", "read_file", ref=f"{at.key}-F1", says="logs/1.txt")
    at.tool("find", "read_file", ref=f"{at.key}-F1", find="walrus")
    at.page("page", f"/r/{at.key}-F1")
    at.upload("unpacked", zeros(int(limits.UNPACKED_BYTES * share) - 2 * MB), "a.tar.gz")


def largest_file(at: Capped, share: float) -> None:
    at.upload("upload", noise(int(limits.FILE_BYTES * share)), "a.bin")
    at.page("page", f"/r/{at.key}-F1")


def url(at: Capped, share: float) -> None:
    at.tool("fetch", "create_file", project=at.key, url=f"{at.mock}/{int(limits.URL_BYTES * share)}")


def request(unit: str, at: Capped, share: float) -> None:
    arguments = f'{{"title": "T", "tags": [{unit * (int(limits.REQUEST_BYTES * share - 200) // len(unit))}"a", "b"]}}'
    call = f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"create_note","arguments":{arguments}}}}}'
    as_json = {"Content-Type": "application/json"}
    at.send("API", "POST", "/api/create_note", "Send fewer", at.token, content=arguments, headers=as_json)
    at.send("MCP", "POST", "/mcp", "Send fewer", at.agent, content=call, headers=as_json)


def workspace(at: Capped, share: float) -> None:
    """With every credential that fits, each like a file of keys: all of its lines are masked."""
    names = [f"{at.key}{number}" for number in range(int(limits.BOUND_CREDENTIALS * share))]
    for name in names:
        lines = base64.encodebytes(random.Random(name).randbytes(limits.SECRET_BYTES)).decode()
        at.api("", "add_credential", name=name, file=name, allow=at.key, secret=lines[: limits.SECRET_BYTES])
    made = at.tool("credentials", "create_workspace", project=at.key, executor="native", credentials=names)
    run = partial(at.ended, workspace=(ref := re.search(r"WS-\d+", made)[0]))
    size = int(limits.COMMAND_BYTES * share)
    variables = {f"V{number}": "v" * (size // limits.VARIABLES) for number in range(limits.VARIABLES)}
    run("command", command="true #".ljust(size, "a"), env=variables)
    run("input", command="wc -c", stdin="a" * int(limits.TEXT_BYTES * share))
    run("output", command=f"yes | head -c {int(limits.PRINTED_BYTES * share)}")
    at.page("page", f"/r/{ref}")
    run("a file", command=f"head -c {int(limits.WORKSPACE_FILE_BYTES * share)} /dev/urandom > a.bin")
    at.tool("save", "create_file", project=at.key, source=f"{ref}:a.bin")
    at.tool("write", "write_workspace_file", workspace=ref, path="a.txt", text="a" * int(limits.INLINE_BYTES * share))
    at.tool("read", "read_file", ref=f"{ref}:a.txt")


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
    at.ended("output", workspace=ref, command="yes", says="256 MB")
    at.tool("", "exec", workspace=ref, command="truncate -s 100G a.bin")
    at.tool("workspace's file", "create_file", project=at.key, source=f"{ref}:a.bin", says="100 MB")


def over_imports(at: Capped, share: float) -> None:
    (rows := at.folder / "a.csv").write_text("title\n" + "a\n" * (100 * MB))
    at.command("rows", "import", rows, says="100,000")
    (issues := at.folder / "a.json").write_text("[" + '{"number":1,"title":"a","state":"open"},' * 5_000_000 + "{}]")
    at.command("issues", "import", issues, says="in parts")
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
