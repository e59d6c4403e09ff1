from typing import Literal, TypedDict

from bulkhead import Endpoint, Plugin

plugin = Plugin()
api = Endpoint("api")


class Issue(TypedDict):
    id: int
    title: str
    state: Literal["open", "closed"]


@plugin.tool(read_only=True, open_world=True)
def list_issues(state: Literal["open", "closed"] = "open", search: str = "") -> list[Issue]:
    """Lists issues, newest first.

    Args:
        search: Words that the title must contain.
    """
    return list(api.get("/v1/issues", params={"state": state, "search": search}).json())


@plugin.tool(open_world=True)
def create_issue(title: str, labels: list[str] | None = None) -> Issue:
    """Files an issue."""
    issue: Issue = api.post("/v1/issues", json={"title": title, "labels": labels or []}).json()
    return issue


@plugin.tool(open_world=True, destructive=True, approval="Closes the issue for everyone.")
def close_issue(id: int) -> Issue:
    """Closes an issue."""
    issue: Issue = api.patch(f"/v1/issues/{id}", json={"state": "closed"}).json()
    return issue


@plugin.resource("tracker://issues/{id}", mime_type="application/json")
def issue(id: int) -> str:
    """One issue."""
    return api.get(f"/v1/issues/{id}").raise_for_status().text


@plugin.prompt
def triage(id: int) -> str:
    """Asks for an issue's labels."""
    return f"Read tracker://issues/{id}, and suggest labels for it."
