"""Turns what a person did to a row into labels, and gives the steps that undo that."""

from dataclasses import dataclass, field
from typing import Any, Literal

from thinkstrict.extraction import exact
from thinkstrict.extraction.correcting import marked
from thinkstrict.extraction.labels import Mark
from thinkstrict.extraction.leaves import is_same, leaves
from thinkstrict.extraction.pointers import Path, pointer_to
from thinkstrict.extraction.reviewing.form import Form
from thinkstrict.extraction.reviewing.inputs import Input, UnfitError, from_json


@dataclass(frozen=True)
class Step:
    """On one cell. A list is one cell, in which `item` and `inner` may name a value."""

    action: Literal["accept", "set", "add", "remove", "restore"]
    cell: str  # its pointer
    seen: str  # as `Form.seen` gave it
    item: int | None = None
    inner: str = ""  # a pointer from the item
    text: str = ""  # as it was typed. Empty for an absent value
    value: str | None = None  # as JSON, in place of `text`. For `restore`, the label, or None if there was none
    texts: dict[str, str] = field(default_factory=dict)  # of an item to add, by their pointers from it
    is_sampled: bool = False  # the spot check drew this cell


class ConflictError(Exception):
    """The cell is no longer what the step's maker saw."""

    def __init__(self, pointer: str) -> None:
        super().__init__(pointer)
        self.pointer = pointer


def marks_of(form: Form, step: Step) -> dict[Path, Mark | None]:
    """The labels that the step changes. Raises UnfitError and ConflictError."""
    if not (cell := form.inputs.get(step.cell)):
        raise ConflictError(step.cell)
    path, is_stale = cell.column.path, step.seen != form.seen(cell.column.path)
    if is_stale and (step.action != "set" or form.is_list(cell)):
        raise ConflictError(step.cell)
    if step.action == "restore":
        return {path: _restored(step.value)}
    together = [] if is_stale else form.layout.absent_with(path)[1]
    is_emptied = step.action == "set" and step.item is None and not step.text.strip() and step.value in (None, "null")
    if together and (is_emptied or (step.action == "accept" and all(form.values.get(e) is None for e in together))):
        return {each: _marked(form, each, None, step.is_sampled and each == path) for each in together}
    try:
        value, checked = _changed_list(form, cell, step) if form.is_list(cell) else (_given(form, cell, step), ())
        cell.fitting(value)
    except UnfitError as error:
        error.pointer = step.cell + error.pointer
        raise
    if is_stale and not is_same(value, form.values.get(path)):
        raise ConflictError(step.cell)
    mark = _marked(form, path, value, step.is_sampled)
    checked = tuple(dict.fromkeys([*mark.checked, *checked]))
    # An object that gets a value is there again, so what it requires can no longer be labelled as absent.
    absent = [each for each, old in form.marks.items() if old.cell is None and value is not None]
    revived = dict.fromkeys(each for each in absent if path in form.layout.absent_with(each)[1])
    return revived | {path: mark._replace(checked=("",) if "" in checked else checked)}


def undoing(before: Form, after: Form, path: Path) -> Step:
    mark = before.marks.get(path)
    return Step("restore", pointer_to(path), after.seen(path), value=mark and exact.dumps(mark))


def _marked(form: Form, path: Path, value: Any, is_sampled: bool) -> Mark:
    models = () if form.stored.exact_answer is None else (form.models.get(path),)
    return marked(form.marks.get(path), models, value, is_sampled=is_sampled)


def _restored(text: str | None) -> Mark | None:
    if text is None:
        return None
    match from_json(text):
        case [cell, "" | "corrected" | "accepted" | "sampled" as how, list(checked), list(conflict)]:
            return Mark(cell, how, tuple(map(str, checked)), tuple(conflict))
    raise UnfitError("This is not a label.")


def _given(form: Form, cell: Input, step: Step) -> Any:
    return form.values.get(cell.column.path) if step.action == "accept" else _typed(cell, step)


def _typed(into: Input, step: Step) -> Any:
    return into.read(step.text) if step.value is None else into.fitting(from_json(step.value))


def _changed_list(form: Form, cell: Input, step: Step) -> tuple[Any, tuple[str, ...]]:
    """The list, and the pointers of the values in it that the step has checked."""
    old = form.values.get(cell.column.path)
    items, inputs = list(old or ()), {each.column.pointer: each for each in form.item_inputs(cell)}
    if step.action == "add":
        index, item = len(items) if step.item is None else min(max(step.item, 0), len(items)), None
        for pointer, each in inputs.items():
            item = _with(cell, item, each, Step("set", "", "", text=step.texts.get(pointer, "")), f"/new{pointer}")
        if item is None:
            raise UnfitError("Type a value for the new item, or press Escape to drop it.")
        items.insert(index, item)
        return items, tuple(leaves(item, f"/{index}"))
    if step.item is None:
        if step.action == "accept":
            return old, ("",)
        is_emptied = step.value is None and not step.text.strip() and cell.column.fault(None)
        return [] if is_emptied else from_json(step.value or step.text.strip() or "null"), ("",)
    if step.item not in range(len(items)) or (step.action != "remove" and step.inner not in inputs):
        raise ConflictError(step.cell)
    if step.action == "remove":
        del items[step.item]
        return items, ()
    inner, each = f"/{step.item}{step.inner}", inputs[step.inner]
    if step.action == "set":
        items[step.item] = _with(cell, items[step.item], each, step, inner)
    return items, (inner, *leaves(cell.items.cells(items[step.item]).get(each.column.path), inner))


def _with(cell: Input, item: Any, into: Input, step: Step, pointer: str) -> Any:
    try:
        return cell.items.with_cell(item, into.column.path, _typed(into, step))
    except UnfitError as error:
        error.pointer = pointer
        raise
