"""What the plugin does. Nothing here touches Bulkhead, so plain Python can test it."""


def greeting(name: str) -> str:
    if not name.strip():
        raise ValueError("the name is empty")
    return f"Hello, {name.strip()}!"


def count_words(text: str) -> int:
    return len(text.split())
