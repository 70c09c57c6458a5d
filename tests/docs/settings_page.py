"""docs/settings.md, from the descriptions in config.py."""

from afterchat import config

_OPENING = (
    "Every setting is an environment variable, and none is required. AI clients and services keep their own copy of "
    "the settings, so after a change, run `afterchat connect CLIENT` or `afterchat service install` again."
)


def text():
    parts = ["# Settings", _OPENING]
    for topic, settings in config.SETTINGS.items():
        rows = ["| Variable | Default | What it does |", "|---|---|---|"]
        for name, (default, description) in settings.items():
            shown = f"`{default}`" if default else "Not set"
            rows.append(f"| `{name}` | {shown} | {description} |")
        parts += [f"## {topic}", "\n".join(rows)]
    return "\n\n".join(parts)
