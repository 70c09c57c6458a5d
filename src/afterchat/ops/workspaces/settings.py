"""Reading the settings of workspaces."""

from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.store.models import Setting
from afterchat.store.prepared import Prepared

_STORED = Prepared(Setting.objects.filter(name="workspaces").values_list("value"))


def current() -> WorkspaceSettings:
    return WorkspaceSettings(**next((value for (value,) in _STORED.rows()), {}))
