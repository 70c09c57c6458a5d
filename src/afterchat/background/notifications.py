"""The thread that sends notifications. While nobody has a channel, it asks one small query now and then."""

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from afterchat.background import rest
from afterchat.background.faults import rest_after
from afterchat.domain import limits
from afterchat.ops import gateway
from afterchat.store import engine
from afterchat.store.models import Channel, Head
from afterchat.warm import sides

if TYPE_CHECKING:
    from afterchat.ops.notifications.sending import Letter

_PAUSE_S = 1
# Silence comes with no event, so it is looked for by the clock.
_LOOK_S = 15
_AFTER_A_FAULT_S = 30
_LAST_PAUSE_S = 0.1


class Sender:
    def __init__(self) -> None:
        # Each delivery has a thread, so that a channel that hangs holds up no other.
        self.deliveries: dict[int, threading.Thread] = {}
        self.failed: set[int] = set()
        # When the last look began that left nothing unsent.
        self.settled_at = -math.inf
        self._is_settled = False
        self._seen: object = None
        self._looked_at = -math.inf

    def run(self, stopping: threading.Event) -> None:
        pause: float = 0
        while not stopping.wait(pause):
            pause = _PAUSE_S
            was_resting = not rest.awake.is_set()
            try:
                has_channels = self._look()
            except Exception as error:  # noqa: BLE001
                self.settled_at = time.monotonic()
                pause = rest_after(error, "Sending notifications", _AFTER_A_FAULT_S)
                continue
            engine.give_back()
            if was_resting and not has_channels:
                rest.wait_until_used()
            elif was_resting:
                gateway.let_go_for_a_while()
                rest.awake.wait(_LOOK_S if self._is_settled else _PAUSE_S)

    def finish(self, *, retries_now: bool) -> None:
        """Send what is due without waiting for a burst's end. A channel that fails now is left to the next process."""
        deadline = time.monotonic() + limits.NOTIFY_LAST_S
        self.failed.clear()
        try:
            if Channel.objects.exists():
                self._send_the_rest(deadline, retries_now=retries_now)
        except Exception as error:  # noqa: BLE001
            rest_after(error, "Sending notifications", 0)
        self.wait_for_deliveries(deadline - time.monotonic())

    def wait_for_deliveries(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in list(self.deliveries.values()):
            thread.join(max(deadline - time.monotonic(), 0))

    def _look(self) -> bool:
        """Start the deliveries that are due. Returns whether there are any channels."""
        began = time.monotonic()
        with gateway.using_store():
            channels = list(Channel.objects.order_by("pk"))
        if not channels:
            self.settled_at = began
            return False
        is_time = began - self._looked_at >= _LOOK_S
        if is_time:
            self._looked_at = began
            _look_at_processes()
        seen = Head.objects.values_list("number", flat=True).get()
        if is_time or seen != self._seen or not self._is_settled:
            self._seen = seen
            with_silences = is_time or not self._is_settled
            self._is_settled = False
            settled = [self._serve(one, with_silences=with_silences) for one in channels]
            self._is_settled = all(settled)
        if self._is_settled:
            self.settled_at = began
        return True

    def _serve(self, channel: Channel, *, with_silences: bool) -> bool:
        """Start the channel's delivery if one is due. Returns whether it has nothing unsent."""
        with sides.loading:
            from afterchat.ops.notifications import sending

        taken = sending.take(channel, with_silences=with_silences)
        if isinstance(taken, sending.Letter):
            self._start(taken, sending.send)
        return taken is sending.Wait.NOTHING_NEW

    def _send_the_rest(self, deadline: float, *, retries_now: bool) -> None:
        with sides.loading:
            from afterchat.ops.notifications import sending

        done: set[int] = set()
        while time.monotonic() < deadline:
            if not (left := list(Channel.objects.exclude(pk__in=done | self.failed))):
                return
            for channel in left:
                taken = sending.take(channel, at_once=True, retries_now=retries_now)
                if isinstance(taken, sending.Letter):
                    self._start(taken, sending.send)
                    done.add(channel.pk)
                elif taken is not sending.Wait.BEING_SENT:
                    done.add(channel.pk)
            if not all(one.pk in done for one in left):
                time.sleep(_LAST_PAUSE_S)

    def _start(self, letter: "Letter", send: "Callable[[Letter], bool]") -> None:
        def deliver() -> None:
            try:
                if not send(letter):
                    self.failed.add(letter.channel.pk)
            except Exception as error:  # noqa: BLE001
                rest_after(error, "Sending notifications", 0)
            finally:
                gateway.let_go_for_a_while()

        thread = threading.Thread(target=deliver, name="afterchat-delivery", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # Some Pythons start no thread once they are shutting down.
            deliver()
        else:
            self.deliveries[letter.channel.pk] = thread


def _look_at_processes() -> None:
    with sides.loading:
        from afterchat.background import looking

    looking.look_at_processes()
