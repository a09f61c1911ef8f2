"""JSON pointers, and the dotted names that tables give the same places."""

from grammars.cursor import below

Path = tuple[str, ...]


def pointer_to(path: Path) -> str:
    return "".join(below("", step) for step in path)


def name_at(pointer: str) -> str:
    return ".".join(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]) or "answer"


def is_within(pointer: str, outer: str) -> bool:
    return f"{pointer}/".startswith(f"{outer}/")
