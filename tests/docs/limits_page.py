"""docs/limits.md, from the template beside this file.

There, `{Heading}` begins a table, with the rows that domain/limits.py has under that heading. `{module.CONSTANT}` is a
constant of another module, and `{name}` a figure from `worked_out`. `:size` and `:time` put a figure in words.
"""

import re
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from string import Formatter

from django.conf import settings

from afterchat import config
from afterchat.domain import limits

TEMPLATE = Path(__file__).with_name("limits.md.in")


def text():
    template = TEMPLATE.read_text()
    rows = rows_by_heading()
    headings = re.findall(r"(?m)^\{([A-Z].*)\}$", template)
    assert rows.keys() <= set(headings), f"Add {rows.keys() - set(headings)} to {TEMPLATE.name}."
    tables = {
        one: "\n".join([f"## {one}", "", "| What | Limit |", "|---|---|", *rows.get(one, [])]) for one in headings
    }
    return Figures().format(template, **tables, **worked_out()).strip()


def rows_by_heading():
    rows = {}
    for line in Path(limits.__file__).read_text().splitlines():
        if line.startswith("## "):
            section = rows[line.removeprefix("## ")] = []
        elif constant := re.match(r"([A-Z_]+) = ", line):
            description = line.partition("  # ")[2]
            assert description, f"Describe {constant[1]} in a comment on its line."
            section.append(f"| {description} | {with_unit(constant[1])} |")
    return rows


def with_unit(name):
    value = getattr(limits, name)
    match name.rpartition("_")[2]:
        case "CHARS":
            return f"{value:,} characters"
        case "BYTES" | "MEMORY":
            return size(value)
        case "S":
            return duration(value)
        case "MINUTES":
            return duration(timedelta(minutes=value))
        case "DAYS":
            return duration(timedelta(days=value))
    return value if isinstance(value, str) else f"{value:,}"


def worked_out():
    from afterchat.domain.profiles import PROFILES
    from afterchat.runner import watchdog
    from afterchat.schemas.workspace_settings import WorkspaceSettings
    from afterchat.store.models import Project

    workspace = WorkspaceSettings()
    return {
        "shortest_password": settings.AUTH_PASSWORD_VALIDATORS[1]["OPTIONS"]["min_length"],
        "session": settings.SESSION_COOKIE_AGE,
        "access_token": settings.OAUTH2_PROVIDER["ACCESS_TOKEN_EXPIRE_SECONDS"],
        "refresh_token": settings.OAUTH2_PROVIDER["REFRESH_TOKEN_EXPIRE_SECONDS"],
        "pool": config.pool_size(),
        "rate": config.rate_limit(),
        "draining": limits.CALL_S + 5,
        "idle_hours": Project().idle_hours,
        "verify_minutes": Project().verify_minutes,
        "checkpoints": ", ".join(f"`{name}` {one.checkpoint_minutes} minutes" for name, one in PROFILES.items()),
        "memory": workspace.memory_mb * 1024**2,
        "disk": workspace.disk_mb * 1024**2,
        "cpus": workspace.cpus,
        "pids": workspace.pids,
        "quota": workspace.quota,
        "checks": 1 / watchdog.LOOK_S,
    }


class Figures(Formatter):
    def get_field(self, name, args, kwargs):
        if name in kwargs:
            return kwargs[name], name
        module, _, constant = name.rpartition(".")
        return getattr(import_module(f"afterchat.{module}"), constant), name

    def format_field(self, value, kind):
        if kind:
            return {"size": size, "time": duration}[kind](value)
        return value if isinstance(value, str) else f"{value:,}".removesuffix(".0")


def size(value):
    return f"{value:,} bytes" if value % 1024 else limits.in_words(value)


def duration(value):
    seconds = int(value.total_seconds() if isinstance(value, timedelta) else value)
    for unit, length, least in (("day", 86_400, 2), ("hour", 3600, 1), ("minute", 60, 1), ("second", 1, 1)):
        count, rest = divmod(seconds, length)
        if count >= least and not rest:
            return f"1 {unit}" if count == 1 else f"{count} {unit}s"
    raise ValueError(value)
