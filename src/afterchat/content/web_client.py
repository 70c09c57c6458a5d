import httpx2

from afterchat.content.addresses import is_loopback

# The library's five seconds are too few for the first answer of a server that has just started on a busy machine.
_TIMEOUT = httpx2.Timeout(60, connect=10)


def client_for(url: str, headers: dict[str, str] | None = None) -> httpx2.Client:
    """A client for an Afterchat server. A proxy's loopback is not ours, but SSL_CERT_FILE holds for any address."""
    verify = url.startswith("https:") and httpx2.create_ssl_context()
    trust_env = not is_loopback(httpx2.URL(url).host)
    return httpx2.Client(headers=headers, verify=verify, trust_env=trust_env, timeout=_TIMEOUT)
