"""Which addresses a URL may lead to."""

from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

# From IANA's registries of special purposes. `is_global` passes some of them, and which ones varies with Python.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24"),
        *("203.0.113.0/24", "224.0.0.0/3"),
        # Azure's platform services answer at this address inside every machine.
        "168.63.129.16/32",
        # Teredo and 6to4 carry an IPv4 address inside, which may be a private one.
        *("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"),
    )
]
# Outside it lie multicast, NAT64, mapped IPv4 and all the local ranges.
_IPV6_UNICAST = ip_network("2000::/3")


def is_public(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if isinstance(address, IPv6Address) and (address not in _IPV6_UNICAST or address.scope_id):
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def is_allowed(host: str, port: int, allowed: Iterable[str]) -> bool:
    """Whether the owner has named this host, alone or with this port."""
    for entry in allowed:
        try:
            named = urlsplit(entry if "//" in entry else f"//{entry}")
            if (named.hostname or "").rstrip(".") == host.lower().rstrip(".") and named.port in (None, port):
                return True
        except ValueError:
            continue
    return False


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
