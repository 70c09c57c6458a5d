from afterchat import config
from afterchat.domain.caller import Caller
from afterchat.errors import Invalid, Unavailable
from afterchat.ops.copies import purging
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.file_contents import extraction, screening
from afterchat.ops.maintenance import purge_commits
from afterchat.ops.records import commits, erasing, redacting
from afterchat.schemas.records import Purge, Purged
from afterchat.store import blobs, bucket, engine
from afterchat.store.ledger import writing
from afterchat.store.models import File, Project
from afterchat.store.models.files import FileQuerySet


def purge(caller: Caller, args: Purge) -> Purged:
    """Erase a record or an entry for good, leaving a tombstone. Purging it again scrubs the database again."""
    if args.secrets:
        return _purge_secrets(caller, args.ref.upper())
    if commits.starting_with(may := rights(caller), args.ref):
        erased = purge_commits.erase(caller, args.ref)
        return Purged(ref=erased, out_of_reach=[purge_commits.OUT_OF_REACH, *_scrub(may)], notices=[])
    with writing(caller):
        may = rights(caller)
        may.require_person("purge")
        if Project.objects.filter(may.visible("key"), key=args.ref.upper()).exists():
            raise Invalid(f"A project cannot be purged. `afterchat purge {args.ref} --secrets` masks the tokens in it.")
        record, entry = lookup.record_or_entry(may, args.ref)
        may.require_admin(record.project_id, "purge")
        mentions = record.links_in.filter(may.visible("source__project"), relation__in=("mention", "cites"))
        citing = list(mentions.values_list("source__ref", flat=True).distinct()[:20])
        if digests := File.objects.filter(record=record).digests():
            bucket.require_the_stores_own()
        replaced = record.links_out.filter(may.visible("target__project"), relation="supersedes")
        revived = [] if entry else replaced.values_list("target__ref", flat=True)
        notices = [f"This note had replaced {', '.join(revived)}, and that link is gone with it."] if revived else []
        saved_from = _files(may).filter(source_detail__startswith=f"{record.ref}:", source="member")
        if named := ", ".join(saved_from.values_list("record__ref", flat=True)[:20]):
            notices.append(f"Members that were saved from it stay, as files of their own: {named}.")
        erasing.erase(caller, args.ref)
        if digests:
            blobs.doom(digests)
    out_of_reach = _drop_bytes(may, digests) + _scrub(may)
    if citing:
        out_of_reach.append(f"Records that mention or cite it, and may quote it: {', '.join(citing)}.")
    return Purged(ref=entry.ref if entry else record.ref, out_of_reach=out_of_reach, notices=notices)


def _purge_secrets(caller: Caller, key: str) -> Purged:
    """Mask a project's secrets. A file's bytes never change, so a log with one is erased, and other files named."""
    may = rights(caller)
    may.require_person("purge")
    if key == "ALL":
        projects = [one for one in Project.objects.order_by("key") if may.administers(one.key)]
    else:
        projects = [lookup.project(may, key)]
        may.require_admin(key, "purge")
    bucket.require_the_stores_own()
    result = Purged(ref=key, masked=[], out_of_reach=[], notices=[])
    masked: list[str] = []
    digests: set[str] = set()
    for project in projects:
        redactor = redacting.Redactor(project)
        # First, since once the commands are masked, a second try could not tell which logs had their passwords.
        digests |= _erase_logs(caller, project, redactor, result)
        for name, command in (("verify", project.verify), ("setup", project.setup)):
            if redactor.finds(command):
                result.notices.append(
                    f"{project.key}'s {name} command had a secret. Set the command again, with a variable instead."
                )
        if in_commits := purge_commits.mask(caller, project.key, redactor.hidden):
            result.out_of_reach.append(purge_commits.OUT_OF_REACH)
        masked += [*redacting.redact(caller, project), *in_commits]
    result.masked = masked
    result.out_of_reach += _drop_bytes(may, digests) + _scrub(may)
    result.out_of_reach.append("What commands have printed in workspaces that are still open, until those end.")
    return result


def _erase_logs(caller: Caller, project: Project, redactor: redacting.Redactor, result: Purged) -> set[str]:
    """Erase the logs that have a secret, and name other such files in the result. Returns the erased bytes' digests."""
    logs, others, unread = [], [], []
    for file in File.objects.filter(record__project=project).select_related("record").order_by("pk").iterator():
        try:
            has_secret = redactor.finds_in_file(file)
        except Unavailable:
            unread.append(file.record.ref)
            continue
        if has_secret and file.source in screening.PRINTED:
            logs.append(file.record.ref)
        elif has_secret:
            others.append(file.record.ref)
    digests = File.objects.filter(record__ref__in=logs).digests()
    if logs:
        with writing(caller):
            erasing.erase(caller, *logs)
            blobs.doom(digests)
        result.notices.append(f"Commands' logs that had a secret are erased: {', '.join(logs)}.")
    if others:
        result.out_of_reach.append(
            f"Files that still have a secret. Erase each with `afterchat purge REF`: {', '.join(others)}."
        )
    if unread:
        result.out_of_reach.append(f"Files whose bytes cannot be read; see `afterchat doctor`: {', '.join(unread)}.")
    return digests


def _files(may: Rights) -> FileQuerySet:
    return File.objects.filter(may.visible("record__project"))


def _drop_bytes(may: Rights, digests: set[str]) -> list[str]:
    """Delete purged bytes. Call it after the commit, or a purge that failed would leave a file without its bytes."""
    extraction.clear_abandoned()
    named = ", ".join(_files(may).holding(*digests).values_list("record__ref", flat=True)[:20])
    places = [f"Other files with the same bytes or text: {named}."] if named else []
    if any(map(blobs.lingers, digests)):
        places.append("Its bytes, which a program has open, or which may not be deleted. Run this purge again.")
    return places


def _scrub(may: Rights) -> list[str]:
    places = ["Your own backups and exports, the file that it was imported from, and any chat that read it."]
    if config.bucket():
        places.append("The bucket's earlier versions, if it keeps any, and other nodes' caches for a minute.")
    if not engine.is_sqlite():
        places.append("PostgreSQL's dead rows until VACUUM FULL, its write-ahead log, and its replicas.")
    elif not engine.scrub_sqlite():
        places.append("SQLite's free pages and log: the store was busy, or its disk full. Run this purge again.")
    return places + purging.reach_backups(may)
