"""Reading the settings of workspaces."""

from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.store.models import Setting
from afterchat.store.prepared import Prepared

_stored = Prepared(lambda: Setting.objects.filter(name="workspaces").values_list("value"))


def current() -> WorkspaceSettings:
    (stored,) = _stored.first() or ({},)
    return WorkspaceSettings(**stored)
