"""Which project a git repository belongs to.

A repository is known by several marks, which `init` stores. The first that matches decides:

1. The random id in the repository's git config.
2. Its location together with its first commit.
3. Its `origin`: host and path, the same over ssh and https. For a clone of a local folder, that repository's marks.
4. Its first commit alone. Copies of one template share that, so it counts only for a clone whose source cannot be
   looked at, when exactly one project has the commit and that project has no known address.

A repository that was bound before it had a commit or a remote gains those marks at its next create.
"""

from collections import defaultdict
from dataclasses import replace

from afterchat.domain.caller import UNSEEN_ORIGIN, Checkout
from afterchat.store.models import Binding
from afterchat.store.prepared import Prepared

_bound = Prepared(lambda marks: Binding.objects.filter(mark__in=marks).values_list("mark", "project"))


def project_of(checkout: Checkout | None) -> str | None:
    """The one project that the strongest evidence names. Doubt gives none."""
    if checkout is None:
        return None
    marks = [*checkout.own_marks, *checkout.origin_marks]
    projects: defaultdict[str, set[str]] = defaultdict(set)
    for mark, project in _bound(marks):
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


def innermost_bound(checkout: Checkout) -> Checkout:
    """Give the checkout itself, or for a submodule with no project the nearest around it that has one."""
    found: Checkout | None = checkout
    while found and not project_of(found):
        found = found.within
    return replace(found or checkout, within=None)
