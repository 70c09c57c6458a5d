from afterchat.store.models.actors import Actor, Grant, KnownApp, Offer, Token
from afterchat.store.models.channels import Channel
from afterchat.store.models.commits import Clone, Commit, CommitIndex, CommitParent, CommitPath, CommitVector
from afterchat.store.models.events import Event, EventStrings, Head, Receipt
from afterchat.store.models.files import File, Part, SigningKey
from afterchat.store.models.imports import ImportStep
from afterchat.store.models.index import Block, Chunk, IndexState, Space, Tag, TokenSigns, Vector
from afterchat.store.models.memory import LastSeen, Offered, Opened, Placement, Tally, Visit
from afterchat.store.models.merges import MergeStep
from afterchat.store.models.projects import Binding, Project
from afterchat.store.models.records import Entry, FormerRef, Link, Mention, Origin, Record, Revision
from afterchat.store.models.tidying import Kept
from afterchat.store.models.work import Delivery, Diff, Run, Verdict
from afterchat.store.models.workspaces import Credential, Job, Output, Runner, Setting, Workspace

__all__ = [
    "Actor",
    "Binding",
    "Block",
    "Channel",
    "Chunk",
    "Clone",
    "Commit",
    "CommitIndex",
    "CommitParent",
    "CommitPath",
    "CommitVector",
    "Credential",
    "Delivery",
    "Diff",
    "Entry",
    "Event",
    "EventStrings",
    "File",
    "FormerRef",
    "Grant",
    "Head",
    "ImportStep",
    "IndexState",
    "Job",
    "Kept",
    "KnownApp",
    "LastSeen",
    "Link",
    "Mention",
    "MergeStep",
    "Offer",
    "Offered",
    "Opened",
    "Origin",
    "Output",
    "Part",
    "Placement",
    "Project",
    "Receipt",
    "Record",
    "Revision",
    "Run",
    "Runner",
    "Setting",
    "SigningKey",
    "Space",
    "Tag",
    "Tally",
    "Token",
    "TokenSigns",
    "Vector",
    "Verdict",
    "Visit",
    "Workspace",
]
