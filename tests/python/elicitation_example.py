"""Makes one call that needs approval through the official MCP client, and prints the URL that it is sent to.

Usage: elicitation_example.py --stdio|--http|--sse MODE BINARY|URL
"""

import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def open_url(context, question):
    print(question.url, flush=True)
    return ElicitResult(action="accept")


def connect(transport, place):
    if transport == "--stdio":
        return stdio_client(StdioServerParameters(command=place, args=["serve"]))
    return sse_client(place) if transport == "--sse" else streamable_http_client(place)


async def main(transport, mode, place):
    with anyio.fail_after(180):
        async with Client(connect(transport, place), mode=mode, elicitation_callback=open_url) as client:
            result = await client.call_tool("publish", {"path": "a.txt", "text": "new"})
            assert not result.is_error, result


anyio.run(main, *sys.argv[1:])
