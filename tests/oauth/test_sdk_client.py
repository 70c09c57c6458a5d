import re
import secrets

import pytest
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.shared.auth import OAuthClientMetadata

from tests.support.processes import http_chat, serving
from tests.support.signing_in import bearer_status, browser, query_of

pytestmark = pytest.mark.anyio


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def test_it_signs_in_on_a_random_port_outlives_a_restart_refreshes_and_is_revoked(owner):
    owner.note("Secret of the farm", project="FARM")
    storage, consents = Storage(), []
    with serving() as server, browser(server, owner) as person:

        async def open_in_the_browser(url):
            name = re.search(r'name="name" value="(.*?)"', person.get(url).text)[1]
            consents.append(query_of(person.submit(url, name=name, write="SHOP", allow="yes").headers["location"]))

        async def called_back():
            return AuthorizationCodeResult(**consents[-1])

        callback = f"http://localhost:{20_000 + secrets.randbelow(20_000)}/callback"
        metadata = OAuthClientMetadata(client_name="Test Chat", redirect_uris=[callback])
        auth = OAuthClientProvider(f"{server.url}/mcp", metadata, storage, open_in_the_browser, called_back)
        async with http_chat(server.url, None, auth=auth) as chat:
            assert (await chat.create_task(project="SHOP", title="From a hosted chat")).startswith("SHOP-1 ")
            assert "FARM" not in await chat.briefing()
    first = storage.tokens

    with serving("--port", server.url.rpartition(":")[2]) as server:
        async with http_chat(server.url, None, auth=auth) as chat:
            assert "From a hosted chat" in await chat.get(refs="SHOP-1")
            assert storage.tokens == first
            auth.context.token_expiry_time = 1
            owner.grant_agent(name="test-chat", read="FARM")
            assert "Secret of the farm" in await chat.search(query="farm")
        assert (len(consents), owner.read("SHOP-1").created_by) == (1, "test-chat")
        assert storage.tokens.refresh_token != first.refresh_token
        assert [bearer_status(server, one.access_token) for one in (first, storage.tokens)] == [401, 200]
        owner.revoke_agent(name="test-chat")
        assert bearer_status(server, storage.tokens.access_token) == 401
