"""A server opens SQLite anew for each request, and reading the schema takes longer than most operations.

So a forked server keeps the connections that it closes, as it does on PostgreSQL. Start it with `cold=True` to damage
or replace the database's file under it.
"""

from weakref import WeakSet

from afterchat.store.sqlite.base import DatabaseWrapper

_idle = []


def keep():
    connect, create_cursor = DatabaseWrapper.get_new_connection, DatabaseWrapper.create_cursor

    def take(wrapper, parameters):
        wrapper.cursors = WeakSet()
        try:
            return _idle.pop()
        except IndexError:
            return connect(wrapper, parameters)

    def create_known_cursor(wrapper, name=None):
        cursor = create_cursor(wrapper, name)
        wrapper.cursors.add(cursor)
        return cursor

    DatabaseWrapper.get_new_connection = take
    DatabaseWrapper.create_cursor = create_known_cursor
    DatabaseWrapper._close = _give_back


def _give_back(wrapper):
    if wrapper.errors_occurred or wrapper.in_atomic_block:
        wrapper.connection.close()
        return
    # One with unread rows would show its next user the past.
    for cursor in wrapper.cursors:
        cursor.close()
    wrapper.connection.rollback()
    _idle.append(wrapper.connection)
