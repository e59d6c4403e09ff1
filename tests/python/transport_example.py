"""Uses the probe plugin through the official MCP client, and prints the revision that they agreed on.

Usage: TOKEN=… transport_example.py --http|--sse MODE URL SERVER_STDERR
"""

import os
import sys
from pathlib import Path

import anyio
import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

PATIENCE = 180


def connect(transport, url):
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
    if transport == "--sse":
        return sse_client(url, headers=headers, timeout=PATIENCE)
    return streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers, timeout=PATIENCE))


async def until(condition):
    while not condition():
        await anyio.sleep(0.01)


async def use(client, server_stderr):
    assert "echo" in [tool.name for tool in (await client.list_tools()).tools]
    assert (await client.read_resource("probe://greeting")).contents[0].text == "hello"
    assert (await client.get_prompt("greet", {"whom": "Zoë"})).messages[0].content.text == "Greet Zoë."
    refused = await client.call_tool("echo", {})
    assert refused.is_error
    assert refused.structured_content["error"]["code"] == "invalid_argument"

    steps = []

    async def note(done, total, message):
        steps.append((done, total, message))

    await client.call_tool("wait", {"steps": [1, 2, 3], "milliseconds": 1}, progress_callback=note)
    await until(lambda: len(steps) == 3)
    assert steps == [(step, 10, f"step {step}") for step in (1, 2, 3)]

    async with anyio.create_task_group() as calls:
        calls.start_soon(client.call_tool, "wait", {"steps": [4], "milliseconds": 3_600_000}, None, note)
        await until(lambda: len(steps) == 4)
        text = "data: é\n\nevent: 二\r\n" * 10_000
        assert (await client.call_tool("echo", {"text": text})).structured_content == {"text": text}
        calls.cancel_scope.cancel()
    await until(lambda: '"outcome":"cancelled"' in server_stderr.read_text())
    assert not (await client.call_tool("echo", {"text": "still here"})).is_error


async def main(transport, mode, url, server_stderr):
    with anyio.fail_after(PATIENCE):
        identity = Implementation(name="python-example", version="1")
        async with Client(connect(transport, url), mode=mode, client_info=identity) as client:
            await use(client, Path(server_stderr))
            print(client.protocol_version)


anyio.run(main, *sys.argv[1:])
