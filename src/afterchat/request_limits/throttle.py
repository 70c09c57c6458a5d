"""Limits on how often. They are counted in this process's memory."""

import math
import time
from ipaddress import IPv6Address, ip_address, ip_network

import limits

from afterchat.errors import TooMany

_counts = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())


class Throttle:
    def __init__(self, rate: str, what: str) -> None:
        self.rate, self.what = limits.parse(rate), what

    def count(self, *key: str) -> None:
        if not _counts.hit(self.rate, self.what, *key):
            seconds = _counts.get_window_stats(self.rate, self.what, *key).reset_time - time.time()
            if seconds <= self.rate.get_expiry() + 1:
                raise TooMany(self.what, max(math.ceil(seconds), 1))
            # The clock has been set back, and the window would last that much longer.
            self.forget(*key)
            _counts.hit(self.rate, self.what, *key)

    def forget(self, *key: str) -> None:
        _counts.clear(self.rate, self.what, *key)


def network_of(address: str) -> str:
    """The address to count under. For IPv6 it is the network, since one subscriber has all its addresses."""
    try:
        found = ip_address(address)
    except ValueError:
        return "unknown"
    if isinstance(found, IPv6Address):
        return str(found.ipv4_mapped or ip_network((int(found), 64), strict=False))
    return address
