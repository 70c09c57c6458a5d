import pytest

from afterchat.content.addresses import is_allowed, is_public

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize("address", ["8.8.8.8", "1.1.1.1", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "2a00::1"])
def test_public(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1"),
        *("192.0.0.9", "192.88.99.1", "198.18.0.1", "203.0.113.1", "224.0.0.1", "239.1.1.1", "255.255.255.255"),
        *("::", "::1", "fe80::1", "fe80::1%lo", "2a00::1%lo", "fc00::1", "fec0::1", "ff02::1", "ff0e::1"),
        *("::ffff:127.0.0.1", "::ffff:8.8.8.8", "::127.0.0.1", "::ffff:0:10.0.0.1"),
        *("64:ff9b::10.0.0.1", "64:ff9b::8.8.8.8", "64:ff9b:1::1", "2002:a00:1::", "2001::a00:1", "2001:db8::1"),
        *("", "example.com", "010.0.0.1", "2130706433"),
    ],
)
def test_not_public(address):
    assert not is_public(address)


def test_a_host_is_allowed_by_its_whole_name_and_by_its_port_if_that_is_given():
    allowed = ["Wiki.lan", "ci.lan:8080", "[::1]:9000", "https://docs.lan/", "bad:port", "*"]
    for host, port in [("wiki.lan", 80), ("wiki.lan.", 1), ("ci.lan", 8080), ("::1", 9000), ("docs.lan", 443)]:
        assert is_allowed(host, port, allowed)
    for host, port in [("ci.lan", 80), ("a.wiki.lan", 80), ("wiki.lan.example", 80), ("::1", 1), ("bad", 80)]:
        assert not is_allowed(host, port, allowed)
