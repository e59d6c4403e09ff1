from typing import Any

from bulkhead import Dir, Endpoint, InvalidArgument, Plugin

plugin = Plugin()


@plugin.tool(read_only=True)
def myplugin_greet(name: str) -> dict[str, str]:
    """Greets someone.

    Args:
        name: Who is greeted.
    """
    if not name.strip():
        raise InvalidArgument("the name is empty")
    return {"greeting": f"Hello, {name.strip()}!"}


@plugin.tool(read_only=True)
def myplugin_count_words(path: str) -> dict[str, int]:
    """Counts the words in a note.

    Args:
        path: The note's file.
    """
    return {"words": len(Dir("notes").read_text(path).split())}


@plugin.tool(read_only=True, open_world=True)
def myplugin_fetch(path: str) -> dict[str, Any]:
    """Fetches a page of the site.

    Args:
        path: Starts with /.
    """
    response = Endpoint("site").get(path)
    return {"status": response.status, "text": response.text}
