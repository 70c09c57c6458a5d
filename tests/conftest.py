"""Each test gets a store of its own, on SQLite or, with --postgres, on PostgreSQL."""

import gc
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from afterchat.config import VARIABLES
from afterchat.local import shells
from tests.support import databases, forked, processes, shortcuts
from tests.support.cast import Actor
from tests.support.embeddings import embedding_server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
SHARED = pytest.StashKey[Path]()


def pytest_addoption(parser):
    parser.addoption("--postgres", metavar="URL", help="Run on this PostgreSQL server instead of SQLite.")
    parser.addoption("--installed", metavar="PATH", help="The afterchat command to start, instead of this checkout's.")
    parser.addoption("--clients", metavar="FOLDER", help="Where scripts/test-clients has put the real AI clients.")
    parser.addoption("--warm", action="store_true", help="Use a warm process in all tests, not only the marked ones.")
    parser.addoption("--fuzz", metavar="N", default="5", help="How many requests Schemathesis makes of each route.")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "sqlite: needs SQLite, or asks nothing of a database that other tests do not, so it runs once"
    )
    config.addinivalue_line("markers", "warm: its commands and chats use a warm process, as a user's do")
    config.addinivalue_line("markers", "postgres: needs PostgreSQL")
    # The suite itself may be run from an AI client's shell.
    for name in (*VARIABLES, *shells.VARIABLES):
        os.environ.pop(name, None)
    # numpy's threads would spin after each product, on cores that other tests need.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    scratch = Path(tempfile.mkdtemp(prefix="afterchat-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch))
    # No test may find a real client's settings. The cache stays, since it holds the models.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    for name in (
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
        "CODEX_HOME",
        "CLAUDE_CONFIG_DIR",
        "GEMINI_CLI_HOME",
        "VIBE_HOME",
    ):
        os.environ.pop(name, None)
    os.environ["HOME"] = str(scratch / "home")
    os.environ.update(
        AFTERCHAT_EMBEDDINGS="off",
        AFTERCHAT_BACKUPS="off",
        AFTERCHAT_WARM="on" if config.getoption("--warm") else "off",
        AFTERCHAT_HOME=str(scratch),
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
    )
    if url := config.getoption("--postgres"):
        os.environ["AFTERCHAT_DATABASE_URL"] = url
    # The first process makes what all the workers share.
    is_first = not hasattr(config, "workerinput")
    shared = Path(scratch if is_first else config.workerinput["shared"])
    config.stash[SHARED] = shared
    stack = ExitStack()
    config.add_cleanup(stack.close)
    if is_first and url:
        stack.callback(databases.drop_template, shared, url)
    if command := config.getoption("--installed"):
        processes.COMMAND[:] = processes.FORKED_COMMAND[:] = [command]
    elif sys.platform == "linux" and not config.getoption("--clients"):
        if is_first:
            stack.enter_context(forked.fork_servers(shared / "forked", *processes.COMMAND))
        processes.FORKED_COMMAND[:] = [str(shared / "forked/afterchat")]
        processes.FORKED_PYTHON[:] = [str(shared / "forked/python")]
        forked.use(shared / "forked")

    from afterchat.ops import gateway

    gateway.load(web=True)
    shortcuts.take()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["shared"] = str(node.config.stash[SHARED])


def pytest_collection_modifyitems(config, items):
    other = "sqlite" if config.getoption("--postgres") else "postgres"
    items[:] = [item for item in items if not item.get_closest_marker(other)]
    if not config.getoption("--clients"):
        items[:] = [item for item in items if not item.path.name.startswith("test_real_")]


def pytest_collection_finish():
    # Or every full collection walks all the tests and the modules that they import.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def warm_if_marked(request, monkeypatch):
    if request.node.get_closest_marker("warm"):
        monkeypatch.setenv("AFTERCHAT_WARM", "on")


@pytest.fixture(scope="session")
def stores(request):
    made = databases.Stores(request.config.stash[SHARED], request.config.getoption("--postgres"))
    made.make_template()
    return made


@pytest.fixture
def unmade_store(stores, tmp_path, monkeypatch):
    """Where a store would be. Processes that the test starts use it too."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    with stores.use(tmp_path / "home", monkeypatch, migrated=False):
        yield tmp_path / "home"


@pytest.fixture
def store(stores, tmp_path, monkeypatch):
    """The data folder of a new store."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    with stores.use(tmp_path / "home", monkeypatch, migrated=True):
        yield tmp_path / "home"


@pytest.fixture
def owner(store):
    """The owner, with the projects SHOP and FARM. Whatever the test does, the ledger must be valid after it."""
    person = Actor("owner", consent="terminal")
    person.create_project(key="SHOP")
    person.create_project(key="FARM")
    yield person
    if not person.damages_the_ledger:
        assert person.validate_ledger().fault is None


@pytest.fixture
def codex(owner):
    """Reads everything, and writes to SHOP."""
    return owner.new_agent("codex", write="SHOP")


@pytest.fixture
def outsider(owner):
    """Reads and writes FARM, and must never learn anything of SHOP."""
    return owner.new_agent("outsider", write="FARM", read="FARM", home="FARM")


@pytest.fixture
def cold_starts(monkeypatch):
    """Every process starts as a user's does. Python reads this variable at its start, so no fork server can serve."""
    monkeypatch.setenv("PYTHONHASHSEED", "1")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def use_model(monkeypatch):
    """Sets AFTERCHAT_EMBEDDINGS, for this process and those that it starts. Tests begin with it off."""
    from afterchat.search.meaning import provider

    monkeypatch.setattr(provider, "FIRST_RETRY_S", 0)
    yield lambda source: monkeypatch.setenv("AFTERCHAT_EMBEDDINGS", str(source))
    provider.close_all()


@pytest.fixture
def endpoint(use_model):
    with embedding_server() as server:
        use_model(server.url)
        yield server
