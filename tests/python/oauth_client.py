"""Logs in through the official MCP client, which is told nothing but the server's URL.

Usage: oauth_client.py URL REDIRECT_URI. The test is its browser, and leaves the redirect's target in the file `answer`.
"""

import sys
import warnings
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

warnings.simplefilter("ignore")


class Memory:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def show(page):
    print("Visit:", page, flush=True)


async def come_back():
    answer = Path("answer")
    while not (answer.exists() and answer.read_text()):
        await anyio.sleep(0.05)
    return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(answer.read_text()).query)))


async def main(url, redirect):
    metadata = OAuthClientMetadata(redirect_uris=[redirect], token_endpoint_auth_method="none")
    http = httpx2.AsyncClient(auth=OAuthClientProvider(url, metadata, Memory(), show, come_back), timeout=180)
    with anyio.fail_after(180):
        async with Client(streamable_http_client(url, http_client=http)) as client:
            print((await client.call_tool("echo", {"text": "let in"})).structured_content["text"])


anyio.run(main, *sys.argv[1:])
