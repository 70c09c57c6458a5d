from afterchat.store.models.actors import Actor, Grant, Token
from afterchat.store.models.events import Event, EventStrings, Head, Receipt
from afterchat.store.models.index import Chunk, IndexState, Space, Tag, Vector
from afterchat.store.models.projects import Binding, Project
from afterchat.store.models.records import Entry, FormerRef, Link, Origin, Record, Revision

__all__ = [
    "Actor",
    "Binding",
    "Chunk",
    "Entry",
    "Event",
    "EventStrings",
    "FormerRef",
    "Grant",
    "Head",
    "IndexState",
    "Link",
    "Origin",
    "Project",
    "Receipt",
    "Record",
    "Revision",
    "Space",
    "Tag",
    "Token",
    "Vector",
]
