import httpx2

from afterchat.content.addresses import is_loopback


def client_for(url: str, headers: dict[str, str] | None = None) -> httpx2.Client:
    """A client for an Afterchat server. A proxy's loopback is not ours, but SSL_CERT_FILE holds for any address."""
    verify = url.startswith("https:") and httpx2.create_ssl_context()
    return httpx2.Client(headers=headers, verify=verify, trust_env=not is_loopback(httpx2.URL(url).host))
