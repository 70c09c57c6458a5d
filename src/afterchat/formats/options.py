from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Options:
    """What a source cannot say of itself."""

    dates: DateOrder | None = None
    encoding: str | None = None
    title_column: str | None = None
    # Where it lies, as one sign that it is the source of an earlier import. Only a digest is kept.
    location: str = ""
    # The names of the folder that is read, and of those above it in its repository.
    folders: tuple[str, ...] = ()
    # The folder is the top of its repository, and so has another name in another clone.
    is_top_folder: bool = False
