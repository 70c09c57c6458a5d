"""A credential that is git's for one host."""

import base64
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from afterchat.runner import git_credentials
from afterchat.schemas.runners import Binding
from tests.support.git_server import git_server
from tests.support.runners import Laptop, hosting_remotely
from tests.support.workspaces import SECRET, Shell, files_with, hosting, require, rows_with

pytestmark = pytest.mark.sqlite

OTHER = "an0ther $ecret 'with\\n quotes"
PUSH = "cd shop && git commit -q --allow-empty -m One && git push -q origin HEAD && git fetch -q"


@pytest.fixture
def served(tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "served/shop.git"], check=True)
    return tmp_path / "served"


@contextmanager
def redirecting(target):
    """A host that wants a login, and then sends git on to another."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            moved = f"302 Found\r\nLocation: {target}{self.path}"
            answer = moved if self.headers["Authorization"] else "401 No\r\nWWW-Authenticate: Basic"
            self.wfile.write(f"HTTP/1.0 {answer}\r\n\r\n".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("executor", ["sandbox", "container"])
def test_git_logs_in_at_each_declared_host_and_at_no_other(executor, owner, builder, served, store):
    require(executor)
    owner.configure_workspaces(host_network=True)
    with (
        git_server(served, SECRET) as first,
        git_server(served, OTHER) as second,
        # It would take the first one's token, if that were offered.
        git_server(served, SECRET) as undeclared,
        redirecting(undeclared) as moved,
        hosting(),
    ):
        owner.add_credential(name="first", git=f"{first}/shop.git", secret=SECRET, allow="builder")
        owner.add_credential(name="second", git=second.removeprefix("http://"), secret=OTHER, allow="builder")
        owner.add_credential(name="moved", git=moved, secret=SECRET, allow="builder")
        shell = Shell(builder, executor=executor, credentials="first second moved")
        assert f"first is git's login at {first}: plain git clone" in builder.text("get", refs="WS-1")
        shell(f"git clone -q {first}/shop.git && {PUSH} && git submodule -q add {second}/shop.git part")
        shell(f"env -u no_proxy -u NO_PROXY http_proxy={undeclared} git ls-remote {first}/shop.git")
        for url in (undeclared, moved):
            assert shell.run(f"git ls-remote {url}/shop.git").exit_code == 128
        assert shell.run(f"git -C shop submodule add {undeclared}/shop.git other").exit_code == 128
        traced = shell(f"GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git ls-remote {first}/shop.git")
        assert "Authorization: Basic" in traced
        assert base64.b64encode(f"x-access-token:{SECRET}".encode())[24:32].decode() not in traced
        assert not files_with(SECRET, store) and not rows_with(SECRET)

        owner.update_credential(name="first", git=undeclared)
        assert shell(f"git ls-remote {undeclared}/shop.git") and shell.run("git -C shop fetch").exit_code
        owner.remove_credential(name="first")
        assert "terminal prompts disabled" in shell.run(f"git ls-remote {undeclared}/shop.git").output


def test_the_users_own_helpers_and_settings_are_left_alone(owner, builder, served, store):
    laptop = Laptop(store / "laptop")
    with (laptop.home / ".gitconfig").open("a") as settings:
        settings.write("[credential]\nhelper = store\n[core]\naskPass = /bin/echo\n")
    laptop.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.counted", "GIT_CONFIG_VALUE_0": "kept"}
    laptop.env["GIT_CONFIG_PARAMETERS"] = "'a.passed=too'"
    with git_server(served, SECRET) as url, git_server(served, SECRET) as other, hosting_remotely(owner, laptop):
        owner.add_credential(name="forge", git=url, secret=SECRET, allow="builder")
        shell = Shell(builder, runner="laptop", executor="native", credentials="forge")
        assert shell("git config a.counted; git config a.passed") == "kept\ntoo"
        shell(f"git clone -q {url}/shop.git && {PUSH}")
        assert shell("git -C shop fetch && git config a.own", env={"GIT_CONFIG_PARAMETERS": "'a.own=1'"}) == "1"
        assert "terminal prompts disabled" in shell.run(f"git ls-remote {other}/shop.git").output
        assert not files_with(SECRET, store)


def asked_of_git(binding, *words, given="", has_users_keys=False):
    variables = git_credentials.variables([binding], {}, has_users_keys=has_users_keys)
    env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *words], input=given, env=env | variables, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("host", "user", "url", "login"),
    [
        ("forge.test", "", "https://forge.test/a.git", "x-access-token"),
        ("forge.test", "", "https://ada@FORGE.test:443/a.git", "ada"),
        ("forge.test", "deploy", "https://ada@forge.test/a.git", "deploy"),
        ("http://forge.test", "", "http://forge.test/a.git", "x-access-token"),
        ("[::1]:8080", "", "http://[::1]:8080/a.git", "x-access-token"),
        ("forge.test", "", "http://forge.test/a.git", None),
        ("forge.test", "", "https://forge.test:8443/a.git", None),
        ("forge.test", "", "https://sub.forge.test/a.git", None),
        ("forge.test", "", "https://forge.test.other.test/a.git", None),
        ("forge.test", "", "https://forge.test@other.test/a.git", None),
    ],
)
def test_which_addresses_get_the_secret(host, user, url, login):
    said = asked_of_git(
        Binding(git=host, git_user=user, hex=OTHER.encode().hex()), "credential", "fill", given=f"url={url}\n"
    )
    assert said.splitlines()[2:] == ([f"username={login}", f"password={OTHER}"] if login else [])


def test_an_ssh_address_uses_the_token_where_there_is_no_key():
    asked = Binding(git="forge.test", hex=SECRET.encode().hex()), "ls-remote", "--get-url", "git@forge.test:a/b.git"
    assert asked_of_git(*asked) == "https://forge.test/a/b.git\n"
    assert asked_of_git(*asked, has_users_keys=True) == "git@forge.test:a/b.git\n"


def test_a_host_is_read_from_whatever_names_it(owner):
    owner.add_credential(name="forge", git="a.test", git_user="deploy", secret=SECRET)
    assert "forge (git's login at a.test as deploy;" in owner.text("list_items", type="credential")
    for given, host in {
        " GitHub.com/ ": "github.com",
        "https://ada@github.com:443/shop/shop.git": "github.com",
        "git@github.com:shop/shop.git": "github.com",
        "ssh://git@github.com:22/shop.git": "github.com",
        "forge.test:8443/shop": "forge.test:8443",
        "http://forge.test:80": "http://forge.test",
        "[::1]:8080": "[::1]:8080",
    }.items():
        assert owner.update_credential(name="forge", git=given).git == host
    assert owner.update_credential(name="forge", env="TOKEN").git is None


def test_bad_input_is_explained_without_being_repeated(owner):
    for given, said in [
        ({"git": "*.forge.test"}, "name one host"),
        ({"git": "forge.test:99999"}, "name one host"),
        ({"git": "file:///srv/shop"}, "name one host"),
        ({"git": f"https://ada:{SECRET}@forge.test"}, "leave the password out"),
        ({"git": "forge.test", "git_user": f"ada:{SECRET}"}, "no password"),
        ({"git": "forge.test", "git_user": SECRET}, "neither may be the secret"),
        ({"git": "forge.test", "env": "A"}, "Add a second one"),
        ({"git": "forge.test", "secret": f"{SECRET}\nmore"}, "one line"),
    ]:
        message = owner.refused("add_credential", **{"name": "a", "secret": SECRET} | given)
        assert said in message and SECRET[:10] not in message


def test_git_in_a_container_takes_a_folder_that_root_does_not_own(builder, server):
    shell = Shell(builder, executor=require("container"))
    assert shell("chown 1234 . && git init -q && git commit -q --allow-empty -m One && git clone -q . /tmp/copy") == ""
    assert len(builder.destroy_workspace(ref="WS-1").kept) >= 1
