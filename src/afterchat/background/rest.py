"""Letting go of the store while nobody uses the warm process, so that it may be copied, replaced or dropped."""

import threading

awake = threading.Event()
awake.set()


def wait_until_used() -> None:
    if not awake.is_set():
        from afterchat.ops import gateway

        gateway.let_go_for_a_while()
        awake.wait()
