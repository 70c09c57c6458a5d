"""Which project a git repository belongs to."""

from collections import defaultdict
from typing import TYPE_CHECKING

from afterchat.schemas.caller import UNSEEN_ORIGIN, Checkout
from afterchat.store.models import Binding

if TYPE_CHECKING:
    from afterchat.store.ledger import Write


def project_of(checkout: Checkout | None) -> str | None:
    """The one project that the strongest evidence names. Doubt gives none."""
    if checkout is None:
        return None
    marks = [*checkout.own_marks, *checkout.origin_marks]
    projects: defaultdict[str, set[str]] = defaultdict(set)
    for mark, project in Binding.objects.filter(mark__in=marks).values_list("mark", "project"):
        projects[mark].add(project)
    for mark in marks:
        if projects[mark] and not mark.startswith("root:"):
            return projects[mark].pop()
    # Every copy of a template has the template's first commit. So that counts only when there is nothing else to go
    # by, and only towards a project that is not known to live at some other address.
    sharing = set[str]().union(*projects.values())
    if len(sharing) == 1 and UNSEEN_ORIGIN in checkout.origin_marks:
        project = sharing.pop()
        if not Binding.objects.filter(project=project, mark__startswith="remote:").exists():
            return project
    return None


def holders(checkout: Checkout) -> set[str]:
    """The projects that would lose it to another."""
    known = Binding.objects.filter(mark__in=_bound_by(checkout)).exclude(mark__startswith="root:")
    return {*known.values_list("project", flat=True), *filter(None, [project_of(checkout)])}


def _bound_by(checkout: Checkout) -> set[str]:
    return {*checkout.own_marks, *(mark for mark in checkout.origin_marks if mark.startswith(("remote:", "path:")))}


def bind(write: "Write", checkout: Checkout, project: str, *, take: bool = False) -> bool:
    """Record the marks that are new. Those of another project stay with it, unless `take` says otherwise."""
    marks = _bound_by(checkout)
    known = Binding.objects.filter(mark__in=marks)
    if take:
        known.exclude(project=project).exclude(mark__startswith="root:").delete()
    marks -= {
        binding.mark for binding in known if binding.project_id == project or not binding.mark.startswith("root:")
    }
    if marks:
        Binding.objects.bulk_create(Binding(project_id=project, mark=mark) for mark in sorted(marks))
        write.event("project_bound", project)
    return bool(marks)


def keep_up(write: "Write", project: str) -> None:
    """A repository is often bound before it has a commit or a remote, which are what its clones are known by."""
    checkout = write.caller.checkout
    if checkout and checkout.own_marks and checkout.own_marks[0].startswith("id:"):
        bind(write, checkout, project)
