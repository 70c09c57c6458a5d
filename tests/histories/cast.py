"""Those who play the histories, and the agent who only reads."""

from tests.support.cast import Actor

PROJECT = "SHOP"
AGENTS = ("codex", "claude", "gemini")
PEOPLE = ("owner", "ada")
READER = "reader"


def actor(name, **caller):
    if name in PEOPLE:
        return Actor(name, consent="terminal", **caller)
    return Actor(name, is_agent=True, **caller)


def enrol():
    """Fill a new store. The reader is briefed once, so that all that follows is news to it."""
    owner = actor("owner")
    owner.create_project(key=PROJECT)
    owner.add_user(name="ada", admin=PROJECT)
    for name in (*AGENTS, READER):
        owner.add_agent(name=name, write=PROJECT)
    actor(READER).briefing(project=PROJECT)
