"""Work must not grow faster than its job. It is counted in SQLite's instructions, which are the same on any machine."""

from itertools import count

import pytest
from django.db import connection

from afterchat.ops.indexing import repair
from afterchat.ops.search import exact
from afterchat.store.index import vectors
from afterchat.store.ledger import writing
from afterchat.store.models import Chunk, Space, Vector
from bench.growth.cases import CASES
from bench.growth.filling import fill
from bench.growth.scene import Scene
from tests.support.copies import another_store

pytestmark = pytest.mark.sqlite
SMALL, LARGE = 200, 1200
FLAT = (
    *("update_task, reordering", "update_task, moving", "update_task, deleting", "get_contract", "list_items, files"),
    *("add_agent", "grant_agent", "revoke_agent", "connect_app", "add_user", "grant_user", "revoke_user"),
    *("get_harness_run", "preview_import", "history, of a task", "create_file", "update_note, pinning"),
    *("check_harness_run", "get_dispatch_queue", "dispatch_task", "end_night"),
)


def instructions(job, *arguments, **options):
    counter = count()
    connection.ensure_connection()
    connection.connection.set_progress_handler(lambda: next(counter) < 0, 1)
    try:
        job(*arguments, **options)
    finally:
        connection.connection.set_progress_handler(None, 1)
    return next(counter)


def costs(size):
    fill(size)
    scene, found = Scene(), {}
    for name in (*FLAT, "search, exact, which reads everything"):
        found[name] = instructions(scene.prepared(name, CASES[name]))
    found["the count on every page"] = instructions(scene.owner.list_waiting, limit=0)
    assert scene.owner.validate_ledger(through=SMALL).valid
    return found


@pytest.fixture(scope="module")
def measured(stores, tmp_path_factory):
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "_BATCH", 20)
        for size in (SMALL, LARGE):
            with another_store(stores, tmp_path_factory.mktemp("growth") / "home"):
                found.append(costs(size))
    return {name: (found[0][name], found[1][name]) for name in found[0]}


def test_a_lookup_or_a_write_costs_the_same_in_a_larger_store(measured):
    assert not {name: measured[name] for name in FLAT if measured[name][1] > measured[name][0] + 500}


def test_the_count_on_every_page_does_not_read_every_record(measured):
    small, large = measured["the count on every page"]
    assert large - small < LARGE - SMALL


def test_an_exact_search_reads_each_row_once(measured):
    small, large = measured["search, exact, which reads everything"]
    assert large / small < 1.2 * LARGE / SMALL


def embed(space, most=10):
    with writing(repair.UPKEEP):
        batch = [pk for pk, *_ in vectors.newest_missing(space, most)]
        vectors.save(space, dict.fromkeys(batch, bytes(space.row_bytes)), {})
    return batch


def test_a_batch_to_embed_costs_the_same_however_many_are_done(store):
    fill(SMALL)
    space = Space.objects.create(key="model", dimensions=4)
    embed(space)
    early = instructions(embed, space)
    embed(space, SMALL)
    assert vectors.missing(space).count() > 20
    assert instructions(embed, space) < 1.2 * early


def test_what_is_written_or_lost_while_catching_up_is_embedded_too(owner):
    for number in range(4):
        owner.note(f"Note {number}")
    space, (first, second, third, fourth) = (
        Space.objects.create(key="model", dimensions=4),
        Chunk.objects.order_by("pk"),
    )
    assert embed(space, 2) == [fourth.pk, third.pk]
    owner.note("A late one")
    Vector.objects.filter(chunk=third).delete()
    assert embed(space, 2) == [Chunk.objects.latest("pk").pk, second.pk]
    assert embed(space, 2) == [first.pk]
    assert vectors.may_be_behind(space)
    assert embed(space, 2) == [third.pk]
    assert not vectors.may_be_behind(space)
