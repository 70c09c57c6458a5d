"""One workspace on the runner's machine. Its jobs are done in the order in which they came."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from afterchat.content.masking import masked, secrets_in, secrets_in_commands, secrets_in_env_files
from afterchat.content.split_masking import SplitMasker
from afterchat.domain import limits
from afterchat.errors import AfterchatError, NotFound, Refused, Unavailable
from afterchat.runner import credential_files, executors, file_jobs, fingerprints, git_credentials
from afterchat.runner.confinement import Confinement
from afterchat.runner.disk_use import DiskUse
from afterchat.runner.link import Link
from afterchat.runner.machine import Machine
from afterchat.runner.pipe import Pipe, Said
from afterchat.runner.previews import Fetching
from afterchat.runner.spool import Spool, Terminal
from afterchat.schemas.runners import Binding, Ending, Order, Report, Spec

logger = logging.getLogger(__name__)
_OVERDUE_S = 15
# A shorter one, such as `test`, would be found in all that is printed from then on.
_SHORTEST_REMEMBERED = 12
_HELPER_ENDED = "The workspace's helper process was killed, and every process with it. The files are kept."
_REBOUND = "A credential was taken away or replaced, so the workspace's processes were ended. The files are kept."
_REWIRED = "The owner changed its network, so the workspace's processes were ended. The files are kept."


def recorded(folder: Path) -> Spec | None:
    with suppress(OSError, ValueError):
        return Spec.model_validate_json((folder / "spec.json").read_bytes())
    return None


class Workspace:
    def __init__(self, spec: Spec, machine: Machine, link: Link, on_done: Callable[[int], None]) -> None:
        self.spec, self.machine, self.link, self.on_done = spec, machine, link, on_done
        self.folder = self.files = machine.folder / spec.id
        self.secrets = [bytes.fromhex(one.hex) for one in spec.bindings]
        # A command may have left one in a file, as a clone's address is, which a later command prints.
        self.passed: deque[bytes] = deque(maxlen=limits.VARIABLES)
        self.worker = ThreadPoolExecutor(1, thread_name_prefix=f"afterchat-{spec.ref}")
        self.lock = threading.RLock()
        self.pipe: Pipe | None = None
        self.spools: dict[str, Spool] = {}
        self.cancelled: set[str] = set()
        self.closed = threading.Event()
        self.notices: list[str] = []
        self.unplaced = ""
        # What the running helper was started with.
        self.given = spec
        self.confinement: Confinement | None = None
        self.disk = None if spec.executor == "native" else DiskUse(self.folder, spec.disk_mb)
        # The names of the runner's own commands.
        self.own: set[str] = set()
        # By command: what befell the workspace while it ran.
        self.remarks: dict[str, str] = {}
        self._follow_network(spec)
        # The server ends it on time. This is for when that cannot be reached.
        threading.Thread(target=self._expire, args=[time.time() + spec.seconds_left + _OVERDUE_S], daemon=True).start()

    def take(self, order: Order) -> None:
        self.secrets = [*{*self.secrets, *(bytes.fromhex(one.hex) for one in order.workspace.bindings)}]
        self.spec.bindings = order.workspace.bindings
        self._follow_network(order.workspace)
        if order.cancel:
            self.cancelled.add(order.name)
        # An end must not wait behind a start or a transfer.
        if order.kind in ("close", "rebind") or self.closed.is_set():
            threading.Thread(target=self._do, args=[order], daemon=True).start()
        else:
            self.worker.submit(self._do, order)

    def _follow_network(self, latest: Spec) -> None:
        reach = self.machine.allowed(latest)
        self.spec.host_ports, self.spec.host_network = list(reach.ports), reach.is_whole_network
        self.spec.network = self.spec.network and latest.network

    def _do(self, order: Order) -> None:
        given = {value.encode() for value in order.secret_env.values()}
        self.passed.extend(one for one in given - set(self.passed) if len(one) >= _SHORTEST_REMEMBERED)
        secrets = [*{*self.secrets, *self.passed, *given, *self._secrets_around(order)}] if order.is_masked else []
        try:
            ending = getattr(self, f"_{order.kind}")(order, secrets)
        except (AfterchatError, OSError) as error:
            said = masked(str(error), secrets, tokens=True)
            ending = Ending(state="failed", detail=said, facts={"is_missing": isinstance(error, NotFound)})
        except Exception as error:  # noqa: BLE001  Its message might quote a secret.
            logger.error("A job of %s failed with %s", self.spec.ref, type(error).__name__)
            ending = Ending(state="failed", detail="the runner failed with an internal error in Afterchat")
        if ending:
            self.link.report(Report(job=order.job, ending=ending))
            self.on_done(order.job)

    def _secrets_around(self, order: Order) -> list[bytes]:
        """The secrets that a command was not given as such, and may print all the same."""
        found = [*self.machine.secrets, *secrets_in(self.spec.env), *secrets_in(order.env)]
        found += secrets_in_commands(order.command)
        found += chain.from_iterable(self.machine.shared_secrets.copy().values())
        with suppress(AfterchatError, OSError):
            if directory := self.machine.directory(self.spec):
                found += secrets_in_env_files(directory)
        return found

    def _helper(self, *, is_new: bool = False) -> Pipe:
        """The running helper. One that has ended, as at a restart, is started again on the same files."""
        with self.lock:
            if self.closed.is_set():
                raise Refused("the workspace has ended")
            self._drop_what_is_withdrawn()
            if self.pipe and not self.pipe.ended.is_set():
                return self.pipe
            self._stop_helper(self.pipe, _HELPER_ENDED)
            if not (is_new or self.folder.exists()):
                raise Refused("its files are gone from the runner's machine. Destroy it, and create another")
            self.files = self.machine.directory(self.spec) or self.folder / "files"
            self.folder.mkdir(mode=0o700, exist_ok=True)
            (self.folder / "spec.json").write_text(self.spec.model_dump_json(exclude={"bindings"}))
            self.given = spec = self.spec.model_copy()
            start = executors.start(spec, self.folder, self.files, self.machine.login, is_new=is_new)
            credential_files.clear(self.folder)
            bound = self._files_to_place(start, is_new=is_new)
            credential_files.note(self.folder, bound)
            self.pipe = pipe = Pipe(start, self._on_event, lambda: self._stop_helper(pipe, _HELPER_ENDED))
        try:
            pipe.load()
            confinement = self._confine(spec, pipe)
            variables = start.variables() | self.spec.env
            variables |= {one.env: bytes.fromhex(one.hex).decode() for one in self.spec.bindings if one.env}
            variables |= self._for_git(start.environment | variables if start.is_users_home else variables)
            files = [dict(one, is_among_users=not path.is_relative_to(self.folder)) for path, one in bound.items()]
            about: Said = {"top": start.top, "home": start.home, "is_users_home": start.is_users_home, "is_new": is_new}
            own_home = self.folder / "home" if start.is_users_home else Path(start.home)
            about["cleared"] = str(own_home / credential_files.DONE)
            about["most_processes"] = executors.most_processes(spec)
            answer, _ = pipe.ask("start", env=variables, files=files, **about)
        except AfterchatError as error:
            self._stop_helper(pipe, _HELPER_ENDED)
            raise Refused(f"the {self.spec.executor} did not start: {error}") from None
        theirs = [bytes.fromhex(one.hex) for path, one in bound.items() if not path.is_relative_to(self.folder)]
        self.machine.shared_secrets[self.spec.id] = theirs
        if confinement and self.disk:
            stop_all = partial(self._stop_for_a_limit, pipe)
            confinement.limit(self._remark_on_a_kill, stop_all, has_cgroup=bool(answer.get("is_limited")))
            confinement.limit_disk(self.disk, lambda: not self.own.isdisjoint(self.spools.copy()), stop_all)
            self.notices = confinement.notices
        return pipe

    def _for_git(self, inherited: dict[str, str]) -> dict[str, str]:
        is_users_home = self.spec.executor == "native" and bool(self.machine.login)
        return git_credentials.variables(self.spec.bindings, inherited, has_users_keys=is_users_home)

    def _confine(self, spec: Spec, pipe: Pipe) -> Confinement | None:
        if spec.executor == "native":
            return None
        confinement = Confinement(spec, pipe)
        with self.lock:
            if self.pipe is not pipe:
                raise Refused("it was stopped meanwhile")
            self.confinement = confinement
            confinement.connect(self.spec.host_ports)
        return confinement

    def _remark_on_a_kill(self, why: str) -> None:
        self.remarks.update(dict.fromkeys(self.spools.copy(), f"The largest process was killed, as {why}."))

    def _stop_for_a_limit(self, pipe: Pipe, why: str) -> None:
        self._stop_helper(pipe, f"Every process was ended, as {why}. The files are kept.")

    def _drop_what_is_withdrawn(self) -> None:
        """Stop the helper if a credential or the network has changed. Nothing else takes them from a process."""
        with self.lock:
            given, spec = self.given, self.spec
            if given.bindings != spec.bindings:
                self._stop_helper(why=_REBOUND)
            elif given.network != spec.network or (spec.network and given.host_network != spec.host_network):
                self._stop_helper(why=_REWIRED)
            elif self.confinement:
                self.confinement.open_ports(spec.host_ports)

    def _rebind(self, order: Order, secrets: list[bytes]) -> Ending:
        self._drop_what_is_withdrawn()
        return Ending()

    def run_own(self, name: str, spool: Spool, request: bytes, **asked: object) -> None:
        """Start a command of the runner's own. Call it on `worker`."""
        pipe = self._helper()
        self.own = {name, *self.own.intersection(self.spools.copy())}
        self.spools[name] = spool
        answer, _ = pipe.ask("run", request, name=name, cwd=".", close_stdin=True, **asked)
        if answer:
            self.spools.pop(name, None)
            raise Refused(_why_unstarted(answer))

    def _files_to_place(self, start: executors.Start, *, is_new: bool) -> dict[Path, Binding]:
        """The credentials by path. At a later start one whose place is taken is left out, to keep the work in reach."""
        home = Path(start.home) if start.is_users_home else self.folder / "home"
        found = {}
        self.unplaced = ""
        for one in (one for one in self.spec.bindings if one.path):
            path = home / one.path[2:] if one.path.startswith("~/") else self.files / one.path
            if os.path.lexists(path) and not path.is_relative_to(self.folder):
                why = "a file is there, as the user's or another workspace's, and a credential never overwrites one"
            elif not credential_files.hide_from_git(self.folder, path, self.files):
                why = "git would commit it there, as that file is tracked or a .gitignore asks for it"
            else:
                found[path] = one
                continue
            if is_new:
                credential_files.clear(self.folder)
                raise Refused(f"No credential can go to {one.path}: {why}. Leave that credential out")
            self.unplaced = f"The credential in {one.path} was not put back: {why}."
        return found

    def _stop_helper(self, pipe: Pipe | None = None, why: str = "") -> None:
        with self.lock:
            if not self.pipe or pipe not in (None, self.pipe):
                return
            pipe, self.pipe = self.pipe, None
            spools, self.spools = self.spools, {}
            is_in_order = pipe.close()
            if self.confinement:
                self.confinement.close()
                self.confinement = None
            if self.disk:
                self.disk.pid, self.disk.layers = None, []
            if self.machine.is_ours():
                # Only a native process can outlast a helper that ends in good order.
                if not is_in_order or self.spec.executor == "native":
                    executors.end_processes(self.spec)
                credential_files.clear(self.folder)
            for spool in spools.values():
                spool.end(Ending(state="lost", detail=why))

    def stop(self, why: str) -> None:
        self.closed.set()
        self.machine.shared_secrets.pop(self.spec.id, None)
        self._stop_helper(why=why)
        self.worker.shutdown(wait=False, cancel_futures=True)

    def _on_event(self, said: Said, data: bytes) -> None:
        if "output" in said and (spool := self.spools.get(said["output"])):
            spool.write(data)
        elif "ended" in said and (spool := self.spools.pop(said["ended"], None)):
            ending = Ending(state=said["why"].replace("too_much", "failed") or "exited", exit_code=said["exit_code"])
            remarks = [self.unplaced, self.remarks.pop(said["ended"], ""), self._remark_on_the_disk(said["exit_code"])]
            ending.detail = " ".join(filter(None, remarks))
            if said["why"] == "too_much":
                most = limits.in_words(limits.PRINTED_BYTES)
                ending.detail = f"it was killed for printing more than {most}. Send long output to a file"
            spool.end(ending)

    def _remark_on_the_disk(self, exit_code: int) -> str:
        if self.disk and exit_code and self.disk.why_full:
            return f"Delete some files: {self.disk.why_full}, and until then commands can write little."
        if self.disk and exit_code == 128 + signal.SIGXFSZ:
            return f"A file outgrew the {self.spec.disk_mb:,} MB that the workspace has on the disk."
        return ""

    def _open(self, order: Order, secrets: list[bytes]) -> Ending:
        self._helper(is_new=True)
        logger.info("%s is opened for %s: %s in %s", self.spec.ref, self.spec.creator, self.spec.executor, self.files)
        notices = list(self.notices)
        if self.spec.directory and self.spec.executor != "native" and (self.files / ".git").is_file():
            notices.append(
                "git will not work here: this is a linked worktree or a submodule, whose repository lies outside."
            )
        facts: Said = {"notices": notices}
        if self.spec.executor == "native":
            facts["folder"] = str(self.files)
        if self.spec.directory:
            facts["directory"] = str(self.files)
        return Ending(facts=facts)

    def _expire(self, deadline: float) -> None:
        while time.time() < deadline:  # By the clock, since a wait does not count the time asleep.
            if self.closed.wait(_OVERDUE_S):
                return
        # Its files may be the only copy of some work. They go once the server has kept that.
        self.stop("The workspace has ended.")

    def _close(self, *_: object) -> Ending:
        self.stop("The workspace has ended.")
        if self.spec.executor == "native":  # Only there can a process outlast a helper that ends in good order.
            executors.end_processes(self.spec)
        executors.remove(self.spec, self.folder)
        logger.info("%s has ended", self.spec.ref)
        return Ending()

    def _run(self, order: Order, secrets: list[bytes]) -> Ending | None:
        pipe = self._helper()
        terminal = Terminal(SplitMasker(secrets)) if order.tty else None
        spool = Spool(order.job, SplitMasker(secrets), masks_tokens=order.is_masked, terminal=terminal)
        if order.name in self.cancelled:
            return Ending(state="cancelled", detail="It never ran.")
        fingerprints.note(self.folder, (value.encode() for value in order.secret_env.values()))
        asked = order.model_dump(include={"name", "command", "cwd", "timeout_s", "close_stdin", "tty"})
        usual = executors.AT_A_TERMINAL if order.tty else {}
        asked |= {"env": usual | order.env | order.secret_env, "most_output": limits.PRINTED_BYTES}
        if git_credentials.SETTINGS in asked["env"]:
            asked["env"] |= self._for_git(asked["env"])
        if self.disk:
            asked["most_file_bytes"] = self.disk.most_for_a_file()
        self.spools[order.name] = spool
        try:
            answer, _ = pipe.ask("run", order.text.encode(), **asked)
        except Unavailable:
            spool.end(Ending(state="lost", detail=_HELPER_ENDED))
        except AfterchatError as error:
            spool.end(Ending(state="failed", detail=masked(f"it did not start in cwd {order.cwd!r}: {error}", secrets)))
        else:
            if answer:
                spool.end(Ending(state="failed", detail=_why_unstarted(answer)))
        if spool.ending:
            self.spools.pop(order.name, None)
        on_overdue = partial(self._stop_helper, pipe, _HELPER_ENDED)
        threading.Thread(target=self._follow, args=(spool, on_overdue, order.timeout_s), daemon=True).start()
        return None

    def _follow(self, spool: Spool, on_overdue: Callable[[], None], timeout_s: float) -> None:
        spool.send(self.link.report, on_overdue, timeout_s + _OVERDUE_S)
        self.on_done(spool.job)

    def _fetch(self, order: Order, secrets: list[bytes]) -> None:
        pipe = self._helper()
        fetching = Fetching(order, secrets)
        self.spools[fetching.name] = fetching
        try:
            fetching.start(self.given, pipe, self.link.report, partial(self.on_done, order.job))
        except AfterchatError:
            self.spools.pop(fetching.name, None)
            raise

    def _control(self, order: Order, secrets: list[bytes]) -> Ending:
        asked = order.model_dump(include={"name", "cancel", "close_stdin"})
        answer, _ = self._helper().ask("control", order.text.encode(), **asked)
        return Ending(facts={"had_processes": bool(answer["had_processes"])})

    def _read(self, order: Order, secrets: list[bytes]) -> Ending:
        return file_jobs.read(self._helper(), self.link, order, secrets)

    def _write(self, order: Order, secrets: list[bytes]) -> Ending:
        self._require_room()
        return file_jobs.write(self._helper(), self.link, order, secrets)

    def _edit(self, order: Order, secrets: list[bytes]) -> Ending:
        self._require_room()
        return file_jobs.edit(self._helper(), order, secrets)

    def _require_room(self) -> None:
        if self.disk and self.disk.is_full():
            raise Refused(f"{self.disk.why_full}. Delete some files with a command")


def _why_unstarted(answer: Said) -> str:
    if "crowded_by" not in answer:
        return f"it did not start: {str(answer.get('unstarted'))[:200]}"
    earlier = ", ".join(str(name)[:30] for name in answer["crowded_by"][-10:])
    fix = f"Cancel what left them ({earlier}), or destroy it" if earlier else "Destroy it"
    return f"it did not start, as the workspace has reached its limit on processes. {fix}"
