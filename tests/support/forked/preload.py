"""What a fork server loads and builds once, so that no forked process has to."""

import os
import pkgutil
import sys
from importlib import import_module

_LIBRARIES = (
    *("chardet", "cryptography.fernet", "dotenv.parser", "filelock", "numpy", "platformdirs", "psutil", "regex"),
    *("rich.progress", "anyio._backends._asyncio", "httpcore2", "django.db.migrations.executor"),
    "django.db.models.sql.compiler",
    "encodings.idna",
)
# These need the apps for sign-in, which only some commands load.
_ONLY_FOR_THE_WEB = ("api", "demo", "mcp.http", "oauth", "ops.copies", "request_limits", "serving", "web")
# These are for processes of their own.
_NEVER = (
    "afterchat.__main__",
    "afterchat.search.meaning.prepare",
    *(f"afterchat.search.meaning.{name}" for name in ("bert", "graph", "modernbert")),
)


def parser():
    # As in `afterchat.content.child`, which hides it from openpyxl.
    sys.modules["numpy"] = None
    for name in ("extraction", "pdf", "pictures"):
        import_module(f"afterchat.content.{name}")
    for name in ("bs4", "chardet", "docx", "markdownify", "openpyxl", "pptx"):
        import_module(name)
    import_module("PIL.Image").init()
    import_module("afterchat.system.processes")
    import_module("chardet").detect("Perché".encode("cp1252"))


def model():
    # Not the hub's client, which reads its variables as it is imported.
    for name in ("afterchat.search.meaning.bert", "afterchat.search.meaning.cache"):
        import_module(name)


def plain():
    _product(web=False, leaving_out=_ONLY_FOR_THE_WEB)


def web():
    from django.template import engines
    from django.urls import get_resolver

    _product(web=True, leaving_out=())
    for name in ("uvicorn.protocols.http.auto", "uvicorn.loops.auto", "uvicorn.lifespan.on"):
        import_module(name)
    get_resolver().reverse_dict  # noqa: B018
    templates = engines["django"]
    for folder in templates.dirs:
        for file in folder.rglob("*.html"):
            templates.get_template(str(file.relative_to(folder)))


def _product(*, web, leaving_out):
    import afterchat
    from afterchat.ops import gateway
    from tests.support import migration_states, shortcuts

    # As Afterchat does before it imports onnxruntime.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    gateway.load(web=web)
    for name in _LIBRARIES:
        import_module(name)
    _import_all(afterchat, tuple(f"afterchat.{name}" for name in leaving_out))
    _build_models()
    shortcuts.take()
    migration_states.build_for_a_new_store()
    import_module("afterchat.mcp.server").tool_list()
    import_module("afterchat.content.leaks")._scanner()


def _import_all(package, leaving_out):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name not in (*leaving_out, *_NEVER):
            imported = import_module(module.name)
            if module.ispkg:
                _import_all(imported, leaving_out)


def _build_models():
    """Afterchat has pydantic build each validator at its first use."""
    from pydantic import BaseModel

    waiting = [BaseModel]
    while waiting:
        model = waiting.pop()
        waiting += model.__subclasses__()
        if model.__module__.startswith(("afterchat.", "mcp")):
            model.model_rebuild(raise_errors=False)
