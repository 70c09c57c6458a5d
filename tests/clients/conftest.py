from types import SimpleNamespace

import pytest

from tests.support.processes import afterchat, repository


@pytest.fixture
def desk(owner, tmp_path):
    """A user with a home of their own, in a repository that is bound to SHOP."""
    home, shop = tmp_path / "user", repository(tmp_path / "my shop")
    home.mkdir()

    def run(*arguments, cwd=shop, env=None, **options):
        return afterchat(
            *arguments, cwd=cwd, env={"HOME": str(home), "XDG_CACHE_HOME": str(tmp_path), **(env or {})}, **options
        )

    def shell_of_codex(*arguments, **options):
        """It passes on none of our variables."""
        bare = {"AFTERCHAT_HOME": "", "AFTERCHAT_DATABASE_URL": "", "CODEX_THREAD_ID": "1"}
        return run(*arguments, env=bare, **options)

    def files():
        found = (file for top in (home, shop) for file in top.rglob("*") if file.is_file())
        return {
            file: file.read_bytes()
            for file in found
            if not {".git", "clients"} & set(file.parts[len(tmp_path.parts) :])
        }

    run("init", "SHOP")
    return SimpleNamespace(home=home, shop=shop, run=run, shell_of_codex=shell_of_codex, files=files)
