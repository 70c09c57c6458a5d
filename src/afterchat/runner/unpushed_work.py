"""Sending a workspace's unpushed work to the server, as git bundles."""

import json
import logging
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from afterchat.content.masking import Masker, masked, secrets_in
from afterchat.domain import limits
from afterchat.errors import AfterchatError, Refused
from afterchat.runner import credential_files, executors, fingerprints
from afterchat.runner.bundles import SHORTEST_CERTAIN, Objects
from afterchat.runner.spool import Spool
from afterchat.runner.workspace import Workspace
from afterchat.schemas.runners import REPORT_BYTES, Ending, Order, Report, Spec
from afterchat.schemas.unpushed_work import MOST_BUNDLES, Bundle, Packed, Wanted

logger = logging.getLogger(__name__)
_ENDED = "The workspace has ended."
_COLLECT_S = 300
# How much larger than its bundle the work may be.
_UNPACKED = 4
_LONGEST_LINE = 16 * 1024**2
_MOST_NAMED = 10


class _Capture(Spool):
    """Writes the collector's output to a file. It is not masked, and never leaves this machine."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        super().__init__(0, Masker([]))
        self.file, self.most_bytes = file, most_bytes

    def write(self, data: bytes) -> None:
        with self.lock:
            if self.ending:
                return
            try:
                self.file.write(data[: max(self.most_bytes - self.file.tell(), 0)])
                return
            except OSError as error:
                why = error.strerror or ""
        self.end(Ending(state="failed", detail=why))


def bare(spec: Spec) -> Spec:
    """The spec without secrets, network or the user's folder, since git runs what a repository's config names."""
    time_left = 60 * limits.MOST_WORKSPACE_MINUTES
    without = {"bindings": [], "env": {}, "network": False, "directory": ""}
    return spec.model_copy(update={**without, "seconds_left": time_left})


def rescue(former: Workspace | None, workspace: Workspace, order: Order) -> None:
    if former:
        workspace.secrets = list(former.secrets)
        workspace.passed = former.passed
        former.stop(_ENDED)
    if workspace.machine.is_ours():
        executors.end_processes(workspace.spec)
        credential_files.clear(workspace.folder)
    send(workspace, order)


def has_work(workspace: Workspace) -> bool:
    """Whether the workspace holds unpushed work. In doubt, it does."""
    if not any(chain.from_iterable(map(workspace.folder.glob, ("files/*", "home/[!.]*", "tmp/[!.]*")))):
        return False
    try:
        with _collected(workspace, Wanted(most_bytes=0), has_ended=True) as source:
            return "is_done" not in _next_line(source)
    except (AfterchatError, OSError, ValueError):
        return True


def send(workspace: Workspace, order: Order) -> None:
    shared = chain.from_iterable(workspace.machine.shared_secrets.copy().values())
    given = (bytes.fromhex(one.hex) for one in order.workspace.bindings)
    # Its commands have had these variables too.
    variables = order.workspace.env | ((workspace.machine.login or {}) if workspace.spec.executor == "native" else {})
    inherited = (one for one in secrets_in(variables) if len(one) >= SHORTEST_CERTAIN)
    secrets = [*{*workspace.secrets, *workspace.passed.copy(), *given, *shared, *inherited}]
    try:
        ending = Ending(facts=_pack_and_report(workspace, order, secrets).model_dump())
    except (AfterchatError, OSError) as error:
        ending = Ending(state="failed", detail=masked(str(error), secrets))
    except Exception as error:  # noqa: BLE001  Its message might quote a secret.
        logger.error("Keeping the work of %s failed with %s", workspace.spec.ref, type(error).__name__)
        ending = Ending(state="failed", detail="git's objects could not be read there")
    # A runner that is being stopped has not failed. It is asked again at its next start.
    if not workspace.link.stopping.is_set():
        workspace.link.report(Report(job=order.job, ending=ending))
    workspace.on_done(order.job)


def _pack_and_report(workspace: Workspace, order: Order, secrets: list[bytes]) -> Packed:
    wanted = Wanted.model_validate_json(order.text)
    if not workspace.folder.exists():
        raise Refused("its folder is not on the runner's machine. It may be on one that had the runner's name before")
    with tempfile.TemporaryFile(dir=workspace.machine.folder) as bundles:
        with _collected(workspace, wanted, has_ended=order.kind == "rescue") as source:
            forgotten = fingerprints.found_in(source, workspace.folder)
            packed = _pack(source, bundles, [*secrets, *forgotten], wanted.most_bytes)
        if packed.bundles and wanted.are_secrets_lost and not workspace.secrets:
            raise Refused("the key of its credentials is lost, so the work cannot be searched for their secrets")
        bundles.seek(0)
        for offset in range(0, sum(one.size for one in packed.bundles), REPORT_BYTES):
            if not workspace.link.report(Report(job=order.job, offset=offset, data=bundles.read(REPORT_BYTES))):
                raise Refused("nobody waits for it")
    return packed


@contextmanager
def _collected(workspace: Workspace, wanted: Wanted, *, has_ended: bool) -> Iterator[IO[bytes]]:
    """Run the collector, and give what it has printed."""
    room = _UNPACKED * wanted.most_bytes
    asked = wanted.model_dump() | {"room": room, "has_ended": has_ended, "creator": workspace.spec.creator}
    request = json.dumps(asked | {"tops": _tops(workspace)}).encode()
    with tempfile.TemporaryFile(dir=workspace.machine.folder) as file:
        capture = _Capture(file, 2 * room + _LONGEST_LINE)
        try:
            _start(workspace, capture, request)
            capture.has_ended.wait(_COLLECT_S + 15)
        finally:
            capture.end(Ending(state="timed_out"))
            if has_ended:
                workspace.stop(_ENDED)
        assert capture.ending
        if capture.ending.state == "timed_out":
            raise Refused(f"collecting it took over {_COLLECT_S // 60} minutes")
        if capture.ending.exit_code != 0:
            raise Refused(capture.ending.detail or f"collecting it ended with {capture.ending.exit_code}")
        file.seek(0)
        yield file


def _tops(workspace: Workspace) -> dict[str, str]:
    """The folders that go with the workspace, as its commands see them. A user's own stay, and are private."""
    if workspace.spec.executor == "native":
        tops = {"~": str(workspace.folder / "home"), "/tmp": str(workspace.folder / "tmp")}
    else:
        tops = {"~": "/home/agent", "/tmp": "/tmp"}
    return tops if workspace.spec.directory else {"": ".", **tops}


def _start(workspace: Workspace, capture: _Capture, request: bytes) -> None:
    python = shlex.quote(os.path.realpath(sys.executable))
    if workspace.spec.executor != "native":
        python = f'"$(command -v python3 || echo {python})"'
    asked = {
        "command": f'exec {python} -I -S -X utf8 -c "$COLLECTOR" 2>/dev/null',
        "env": {"COLLECTOR": Path(__file__).with_name("collector.py").read_text()},
        "timeout_s": _COLLECT_S,
        "most_output": capture.most_bytes,
    }
    try:
        workspace.worker.submit(workspace.run_own, f"keep-{os.urandom(4).hex()}", capture, request, **asked).result()
    except (CancelledError, RuntimeError):
        raise Refused("the workspace has ended") from None


def _next_line(source: IO[bytes]) -> dict[str, Any]:
    return dict(json.loads(source.readline(_LONGEST_LINE)))


def _pack(source: IO[bytes], target: IO[bytes], secrets: list[bytes], most_bytes: int) -> Packed:
    def plain(text: str) -> str:
        return " ".join(masked(text, secrets, tokens=True).split())[:300]

    bundles: list[Bundle] = []
    problems: list[str] = []
    while "is_done" not in (said := _next_line(source)):
        folder = plain(said["folder"])
        where = {"": "the files in no repository", ".": "/workspace"}.get(folder, folder)
        if "problem" in said:
            problems.append(f"{where}: {plain(said['problem'])}")
            continue
        if len(bundles) == MOST_BUNDLES:
            problems.insert(0, f"more than {MOST_BUNDLES} repositories have unpushed work")
            break
        objects = Objects(source, said["objects"], secrets)
        start = target.tell()
        try:
            refs = objects.write_bundle(target, said["refs"], said["needs"], most_bytes - start)
        except AfterchatError as error:
            problems.append(f"{where}: {error}")
            target.truncate(target.seek(start))
        else:
            # The head comes last by the alphabet, and matters most.
            named = [plain(ref) for ref in refs[::-1][:_MOST_NAMED]]
            bundle = Bundle(
                folder=folder, size=target.tell() - start, refs=named, ref_count=len(refs), is_whole=not said["needs"]
            )
            bundle.masked = [plain(path) for path in sorted(objects.masked_in)[:_MOST_NAMED]]
            bundles.append(bundle)
            if objects.is_lossy:
                problems.append(f"{where}: text that was masked as a secret may be part of the work")
            if objects.has_lfs_files:
                problems.append(f"{where}: a bundle does not hold the content of Git LFS files")
        source.seek(objects.end)
    return Packed(bundles=bundles, problems=problems[:MOST_BUNDLES], pushed=said.get("pushed", ""))
