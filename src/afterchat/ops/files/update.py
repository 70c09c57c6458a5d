from afterchat.domain.caller import Caller
from afterchat.domain.citations import parse
from afterchat.errors import Refused
from afterchat.messages import Arg, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.ops.records import citations, editing, links
from afterchat.schemas.files import UpdateFile
from afterchat.schemas.records import Saved, UpdateRecord
from afterchat.store.ledger import writing


def update_file(caller: Caller, args: UpdateFile) -> Saved:
    """Rename, tag, link, delete or restore a file. Its bytes never change."""
    citation = parse(args.ref)
    given = {"title" if name == "name" else name: getattr(args, name) for name in args.model_fields_set}
    cited = citation if citation and citation.has_place else None
    if cited:
        if set(given) - {"ref", "link", "unlink"}:
            only = say("With a citation as ref, pass only {} or {}.", Arg("link"), Arg("unlink"))
            raise Refused(say("{} For the rest, use {}.", only, cited.file))
        given = {"ref": cited.file}
    with writing(caller) as write:
        may = rights(caller)
        update = editing.Update(write, may, "file", UpdateRecord(**given), [])
        update.save()
        if cited:
            for ref in args.unlink:
                links.remove_refs(write, may, lookup.record(may, ref), [args.ref])
            for ref in args.link:
                links.add_refs(write, may, lookup.live_record(may, ref, role="link"), "related", [args.ref])
        if args.deleted:
            citations.require_uncited(may, update.record)
        return update.finish()
