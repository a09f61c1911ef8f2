"""JSON pointers, and the dotted names that tables give the same places."""

from grammars.cursor import below

Path = tuple[str, ...]


def pointer_to(path: Path) -> str:
    return "".join(below("", step) for step in path)


def steps_of(pointer: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def name_at(pointer: str) -> str:
    return ".".join(steps_of(pointer)) or "answer"


def is_within(pointer: str, outer: str) -> bool:
    return f"{pointer}/".startswith(f"{outer}/")
