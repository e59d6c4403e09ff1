import os
from typing import Literal

import httpx
from fastmcp import FastMCP
from typing_extensions import TypedDict

mcp = FastMCP("tracker")
api = httpx.Client(base_url=os.environ["TRACKER_URL"], headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})


class Issue(TypedDict):
    id: int
    title: str
    state: Literal["open", "closed"]


@mcp.tool(annotations={"readOnlyHint": True})
def list_issues(state: Literal["open", "closed"] = "open", search: str = "") -> list[Issue]:
    """Lists issues, newest first.

    Args:
        search: Words that the title must contain.
    """
    return list(api.get("/v1/issues", params={"state": state, "search": search}).raise_for_status().json())


@mcp.tool
def create_issue(title: str, labels: list[str] | None = None) -> Issue:
    """Files an issue."""
    issue: Issue = api.post("/v1/issues", json={"title": title, "labels": labels or []}).raise_for_status().json()
    return issue


@mcp.tool(annotations={"destructiveHint": True})
def close_issue(id: int) -> Issue:
    """Closes an issue."""
    issue: Issue = api.patch(f"/v1/issues/{id}", json={"state": "closed"}).raise_for_status().json()
    return issue


@mcp.resource("tracker://issues/{id}", mime_type="application/json")
def issue(id: int) -> str:
    """One issue."""
    return api.get(f"/v1/issues/{id}").raise_for_status().text


@mcp.prompt
def triage(id: int) -> str:
    """Asks for an issue's labels."""
    return f"Read tracker://issues/{id}, and suggest labels for it."


mcp.run()
