import time
from collections import deque
from typing import TYPE_CHECKING

from afterchat.domain.caller import Caller
from afterchat.errors import Unavailable
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.ops.core.progress import report
from afterchat.ops.file_contents import extraction
from afterchat.ops.indexing import commit_repair, commit_vectors, embedding, files, repair
from afterchat.schemas.search import Reindex, Reindexed
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.store import blobs
from afterchat.store.index import pgvector, vectors, writer
from afterchat.store.index.commits import vectors as commit_store
from afterchat.store.ledger import writing
from afterchat.store.models import Chunk, CommitIndex, File, Record, Space

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model


def reindex(caller: Caller, args: Reindex) -> Reindexed:
    """Check every index against the records, make what is wrong or missing again, and return when all are complete."""
    may = rights(caller)
    if args.file:
        record = lookup.live_record(may, args.file, "file", role="file")
        may.require_write(record.project_id)
        _complete(record.file, afresh=False)
        return Reindexed(records=1, embedded=0, meaning=provider.current() is not None)
    may.require_owner("rebuild the indexes", consent=False)
    records = _words()
    commits = _commit_words()
    faults = _files(args.afresh)
    result = _embedded(records, args.afresh)
    result.commits = commits
    result.notices = [
        f"{index.project} has commits that no checkout here could give. Run this in a checkout that has them all."
        for index in CommitIndex.objects.order_by("project")
        if index.gaps
    ]
    if faults:
        raise Unavailable(" ".join(["The indexes are complete, except for some files.", *faults[:10]]))
    return result


def _files(afresh: bool) -> list[str]:
    extraction.clear_abandoned()
    faults = []
    for pk in list(File.objects.values_list("pk", flat=True)):
        try:
            for file in File.objects.select_related("record").filter(pk=pk):
                _complete(file, afresh)
        except Unavailable as error:
            faults.append(str(error))
    return faults


def _complete(file: File, afresh: bool) -> None:
    ref = file.record.ref
    blobs.path(file.sha256, file.size, ref)
    while not extraction.again(file.pk, if_due=not (afresh or extraction.is_lost(file))):
        time.sleep(0.2)  # Another process is at it.
    if not files.index(file.pk, time.monotonic() + 1):
        files.index(file.pk, between=lambda now: report(f"{ref}, KB", now.indexed_to // 1024, now.text_size // 1024))


def _embedded(records: int, afresh: bool) -> Reindexed:
    if not (source := provider.current()):
        return Reindexed(records=records, embedded=0, meaning=False)
    try:
        source.fetch(lambda percent: report("Downloading the model", percent, 100))
        return Reindexed(records=records, embedded=_meaning(source, afresh), meaning=True)
    except EmbeddingsUnavailable as error:
        raise Unavailable(
            f"The keyword index is complete, but semantic search is not ready: {error}. Fix that and run this "
            "again, or set `AFTERCHAT_EMBEDDINGS=off`."
        ) from None


def _words() -> int:
    repair.rebuild_words_if_wrong()
    total = Record.objects.count()
    done = after = 0
    while True:
        report("Words", done, total)
        with writing(repair.UPKEEP) as write:
            batch = deque(Record.objects.filter(pk__gt=after).order_by("pk")[: repair.BATCH])
            if not batch:
                return done
            for record in write.share_of(batch):
                writer.index_again(record, checking=True)
                done += 1
                after = record.pk


def _commit_words() -> int:
    commit_repair.check_words()
    for _ in commit_repair.upkeep():
        pass
    indexes = list(CommitIndex.objects.order_by("project"))
    for index in indexes:
        for done in commit_repair.check_terms(index.project):
            report(f"Words of {index.project}'s commits", done, index.commits)
    return sum(index.commits for index in indexes)


def _commit_meaning(model: "Model") -> int:
    space = embedding.space_for(model)
    commit_repair.check_vectors(space)
    embedded = 0
    for project in commit_vectors.projects_behind(space):
        total = commit_store.missing(project, space).count()
        done = 0
        while project in commit_vectors.projects_behind(space):
            with embedding.turn(model.key) as ours:
                if ours:
                    space = embedding.space_for(model)
                    done += commit_vectors.embed_some(model, space, project)
            if total:
                left = total - done if ours else commit_store.missing(project, space).count()
                report(f"Meaning of {project}'s commits", min(max(total - left, 0), total), total)
            if not ours:
                time.sleep(0.2)  # Another process is at it, and this one shows its progress.
        embedded += done
    return embedded


def _meaning(source: provider.Provider, afresh: bool) -> int:
    with source.using(is_patient=True) as model:
        if afresh:
            repair.drop_spaces(Space.objects.filter(key=model.key))
        space = embedding.space_for(model)
        repair.drop_empty_vectors(space)
        repair.check_vectors(space)
        total = Chunk.objects.count()
        embedded = left = 0
        # Counting reads every chunk, so it is not done for each batch.
        while left := left or vectors.missing(space).count():
            report("Meaning", total - left, total)
            done = 0
            with embedding.turn(model.key) as ours:
                if ours:
                    space = embedding.space_for(model)
                    done = embedding.embed_some(model, space)
            embedded += done
            left = max(left - done, 0) if done else 0
            if not ours:
                time.sleep(0.2)  # Another process is at it, and this one shows its progress.
        report("Meaning", total, total)
        embedded += _commit_meaning(model)
        # Not sooner, since searches go by an earlier model until this one has its vectors.
        repair.drop_spaces(Space.objects.exclude(key=model.key))
        pgvector.drop_all_but(space)
        while pgvector.is_behind(space):
            if not pgvector.catch_up(space):
                time.sleep(0.2)
        return embedded
