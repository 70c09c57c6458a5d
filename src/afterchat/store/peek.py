"""The one question that is put to the store before Django is loaded, so that a list of tools is not kept waiting."""

import sqlite3
from contextlib import closing

from afterchat import config

_ASKED = (
    "SELECT agent.name FROM store_actor agent JOIN store_actor person ON person.name = agent.person_id "
    "WHERE agent.executes AND agent.is_active AND (person.is_owner OR person.executes)"
)


def executing_agents() -> set[str] | None:
    if config.database_url():
        return None
    address = f"{(config.home() / 'afterchat.db').absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as store:
            return {name for (name,) in store.execute(_ASKED)}
    except sqlite3.Error:  # There is no store yet, or it is from before that right, or the first call will say why.
        return set()
