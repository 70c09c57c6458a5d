from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Options:
    """What a source cannot say of itself."""

    dates: DateOrder | None = None
    encoding: str | None = None
    title_column: str | None = None
    # Of a sheet, each as it was typed: title=Resumen, and status:Finalizada=done.
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    # The sheets of a workbook to read.
    sheets: tuple[str, ...] = ()
    # The code of the language of a sheet's header, which tells what its names of months mean.
    language: str = ""
    # Where it lies, as one sign that it is the source of an earlier import. Only a digest is kept.
    location: str = ""
    # The same place in the repository's first worktree, so that every worktree's notes are one source.
    shared_location: str = ""
    # The names of the folder that is read, and of those above it in its repository.
    folders: tuple[str, ...] = ()
    # The folder is the top of its repository, and so has another name in another clone.
    is_top_folder: bool = False
