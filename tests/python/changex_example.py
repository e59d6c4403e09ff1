"""Opens, edits, reviews and saves a document through the official MCP client.

Usage: changex_example.py MODE BULKHEAD SOURCE OUT
"""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def main(mode, bulkhead, source, out):
    grant = f"changex.dirs.documents={Path(source).parent}"
    server = StdioServerParameters(command=bulkhead, args=["serve", "--plugin", "changex", "--grant", grant])
    async with Client(server, mode=mode) as client:
        # Once it has the list, the client checks each result against its tool's output schema.
        assert "open_tracked" in [tool.name for tool in (await client.list_tools()).tools]

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        opened = await call("open_tracked", path=source, agent_context={"model": "example-model", "vendor": "example"})
        handle = opened["handle"]
        title, sentence = [node["node_id"] for node in (await call("get_outline", handle=handle))["nodes"]]
        await call(
            "edit", handle=handle, op="replace_text", node_id=sentence, before="quick", after="swift", rationale="pace"
        )
        restyle = await call(
            "edit", handle=handle, op="set_paragraph_style", node_id=title, before="Normal", style="Heading 1"
        )

        rejected = await call("reject", handle=handle, op_id=restyle["op_id"])
        assert (rejected["status"], rejected["active_ops"]) == ("rejected", 1)
        accepted = await call("accept", handle=handle, op_id=restyle["op_id"])
        assert (accepted["status"], accepted["active_ops"]) == ("accepted", 2)

        saved = await call("save_tracked", handle=handle, out=out)
        assert (saved["tracked_path"], saved["ops"], saved["verified"]) == (out, 2, True)
        assert "swift" in (await call("render_review", handle=handle, fmt="markdown"))["report"]
        changes = await call("get_changes", handle=handle)
        assert [event["op"]["kind"] for event in changes["events"]] == ["text.replace", "style.change"]

        refused = await client.call_tool("read_node", {"handle": handle, "node_id": "p:none"})
        assert refused.is_error
        assert refused.structured_content["error"] == "node_not_found"


asyncio.run(main(*sys.argv[1:]))
