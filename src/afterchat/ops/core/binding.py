"""Binding a git repository to a project."""

from afterchat.domain.caller import Checkout
from afterchat.store.bindings import project_of
from afterchat.store.ledger import Write
from afterchat.store.models import Binding


def holders(checkout: Checkout) -> set[str]:
    """Find the projects that would lose this checkout if it were bound to another."""
    known = Binding.objects.filter(mark__in=_bound_by(checkout)).exclude(mark__startswith="root:")
    return {*known.values_list("project", flat=True), *filter(None, [project_of(checkout)])}


def _bound_by(checkout: Checkout) -> set[str]:
    return {*checkout.own_marks, *(mark for mark in checkout.origin_marks if mark.startswith(("remote:", "path:")))}


def bind(write: Write, checkout: Checkout, project: str, *, take: bool = False) -> bool:
    """Record the marks that are new. Those of another project stay with it, unless `take` says otherwise."""
    marks = _bound_by(checkout)
    known = Binding.objects.filter(mark__in=marks)
    if take:
        known.exclude(project=project).exclude(mark__startswith="root:").delete()
    marks -= {one.mark for one in known if one.project_id == project or not one.mark.startswith("root:")}
    if marks:
        Binding.objects.bulk_create(Binding(project_id=project, mark=mark) for mark in sorted(marks))
        write.event("project_bound", project)
    return bool(marks)


def add_new_marks(write: Write, project: str) -> None:
    """Add the repository's new marks. It is often bound before it has the commit or remote that identify its clones."""
    checkout = write.caller.checkout
    if checkout and checkout.own_marks and checkout.own_marks[0].startswith("id:"):
        bind(write, checkout, project)
