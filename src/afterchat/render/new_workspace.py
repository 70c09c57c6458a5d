"""A new workspace, with how its task's checkout went and the runbook."""

from afterchat.messages import Op
from afterchat.render import runbook, workspaces
from afterchat.render.forms import text_form
from afterchat.schemas.workspaces import CommandOut, NewWorkspace

_START_CHARS, _END_CHARS = 3000, 1500


@text_form
def new_workspace(made: NewWorkspace, room: int | None) -> str:
    if not made.runbook:
        return workspaces.workspace(made)
    text = workspaces.in_full(made, with_finish=False)
    if made.preparation:
        text += f"\n\n{_preparation(made.preparation)}"
    return f"{text}\n\n{runbook.runbook(made.runbook, room and max(room - len(text) - 2, 1))}"


def _preparation(found: CommandOut) -> str:
    opening = "The code is ready, and commands start in the clone."
    if found.state in ("queued", "running"):
        opening = "The clone and the setup are NOT done yet. Other commands are refused until they are."
    elif found.exit_code != 0:
        opening = "Part of the checkout or the setup FAILED. Read this before you edit."
    printed = found.output + found.tail
    if found.omitted or len(printed) > _START_CHARS + _END_CHARS:
        rest = Op("exec_control", ref=found.ref, offset=0)
        printed = f"{printed[:_START_CHARS]}\n[Some is left out. {rest} reads it all.]\n{printed[-_END_CHARS:]}"
    shortened = found.model_copy(update={"output": printed, "tail": "", "omitted": None})
    return f"{opening}\n{workspaces.command(shortened)}"
