"""Reading the settings of workspaces."""

from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.store.models import Setting


def current() -> WorkspaceSettings:
    stored = Setting.objects.filter(name="workspaces").values_list("value", flat=True).first()
    return WorkspaceSettings(**stored or {})
