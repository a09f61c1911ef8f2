// A row's fields, in order. A slot is one input: a cell, a list's own line, or a value in one of its items.

import { arrange, byId, counted, element, sentence } from "./dom.js";
import * as drafts from "./drafts.js";
import { Field } from "./field.js";

let listeners;
let kept = new Map(); // the elements of the row on show, by what they show, so that a step redraws only what it changed
let adding = null; // the cell that is being given an item, and that item's place

export let row = null;
export let slots = [];
export let active = null;

/** `onEnter` gets the slot that was left, `onChoose` a slot and a value, and `onAdd` and `onRemove` a slot. */
export function start(given) {
  listeners = given;
  byId("fields").addEventListener("focusin", ({ target }) =>
    activate(slots.find((slot) => slot.field.control === target)),
  );
  byId("fields").addEventListener("mousedown", (event) => {
    // The field keeps the focus.
    if (event.target.closest("button:not(.summary), [role=option]")) event.preventDefault();
  });
}

export const slotAt = (pointer) => slots.find((slot) => slot.pointer === pointer);

export const draftOf = (slot) => drafts.of(row.key).get(slot.pointer);

export const isOpen = (slot) => !slot.isNew && ["doubtful", "open"].includes(slot.field.data.state);

/** Where to look for a value: at its evidence or, in an item, at the longest evidence of the others. */
export function evidenceNear(slot) {
  const beside = slot.item === null || slot.isNew ? [] : slot.cell.items[slot.item];
  const longest = beside
    .flatMap((each) => each.evidence ?? [])
    .sort((one, other) => other.text.length - one.text.length);
  return slot.field.data.evidence ?? longest[0];
}

export function show(next) {
  const [before, hadFocus] = [next.key === row?.key ? active : null, document.activeElement === active?.field.control];
  if (next.key !== row?.key) {
    const begun = [...drafts.of(next.key)].find(([pointer, { cell }]) => pointer.startsWith(`${cell}/new`));
    [kept, active, adding] = [new Map(), null, begun ? { cell: begun[1].cell, index: Infinity } : null];
    byId("scrolled").scrollTop = 0;
  }
  const [old, at] = [kept, slots.indexOf(active)];
  [row, slots, kept] = [next, [], new Map()];
  const keep = (signature, make) => kept.set(signature, old.get(signature) ?? make()).get(signature);
  arrange(
    byId("fields"),
    row.cells.map((cell) => cellElement(cell, keep)),
  );
  const lengths = slots.map((slot) => (slot.field.data.name.length || 6) + (slot.item === null ? 0 : 2));
  byId("fields").style.setProperty("--longest-name", Math.max(...new Set(lengths)));
  byId("remarks").replaceChildren(...remarks());
  if (before) {
    const now = slotAt(before.pointer) ?? slots[Math.min(at, slots.length - 1)];
    active = now.field === before.field ? now : null;
    if (hadFocus && !active) now.field.focus();
    else if (!active) activate(now);
  }
}

export function focus(slot) {
  slot?.field.focus();
  activate(slot); // a window in the background gets no focus event
}

/** As if it were typed. */
export function type(slot, text) {
  slot.field.text = text;
  slot.field.showFault(null);
  noteDraft(slot);
}

export function dropDraft(slot) {
  type(slot, slot.field.first);
}

/** Opens the inputs of a new item at this index or, with no cell, takes them away. */
export function setAdding(cell, index) {
  for (const slot of slots.filter((each) => each.isNew)) drafts.put(row.key, slot.pointer, null);
  adding = cell && { cell: cell.pointer, index };
  show(row);
}

/** Sets apart the cell that the spot check drew. */
export function markDrawn(pointer) {
  row.cells.forEach((cell, index) =>
    byId("fields").children[index].classList.toggle("drawn", cell.pointer === pointer),
  );
}

function activate(slot) {
  if (!slot || slot === active) return;
  const left = active;
  active = slot;
  byId("fields").querySelector(".active")?.classList.remove("active");
  slot.field.element.classList.add("active");
  slot.field.element.scrollIntoView({ block: "nearest" });
  listeners.onEnter(left);
}

function noteDraft(slot) {
  const { text, first } = slot.field;
  const seen = draftOf(slot)?.seen ?? slot.cell.seen;
  drafts.put(row.key, slot.pointer, text === first ? null : { text, seen, cell: slot.cell.pointer });
  slot.field.element.classList.toggle("typed", text !== first);
}

function remarks() {
  const banner = (kind, text) => text && element("p", { class: `banner ${kind}` }, text);
  return [
    banner("bad", row.error && `This row failed: ${row.error}. You can fill it in.`),
    banner("", row.flag && `${sentence(row.flag)} Check each field.`),
    ...row.notes.map((note) => element("p", { class: "quiet note" }, sentence(note))),
  ].filter(Boolean);
}

function cellElement(cell, keep) {
  const name = cell.field.name || "answer";
  const add = (data, place, naming) => {
    const pointer = place.isNew ? `${cell.pointer}/new${data.pointer}` : data.pointer;
    const own = {
      onType: () => noteDraft(slotAt(pointer)),
      onChoose: (value) => listeners.onChoose(slotAt(pointer), value),
    };
    const field = keep(JSON.stringify([pointer, data, naming]), () => new Field(data, naming, own));
    const slot = { pointer, cell, field, item: null, inner: "", ...place };
    const draft = draftOf(slot);
    field.text = draft?.text ?? field.first;
    field.element.classList.toggle("typed", Boolean(draft));
    slots.push(slot);
    return field.element;
  };
  if (!cell.items) return add(cell.field, {}, { label: name });

  const summary = cell.field.is_absent ? "absent" : counted(cell.items.length, "item");
  const children = [add(cell.field, {}, { label: name, summary })];
  const items = cell.items.map((fields, index) => ({ fields, index, title: `item ${index + 1}` }));
  if (adding?.cell === cell.pointer) {
    const index = Math.min(adding.index, items.length);
    items.splice(index, 0, { fields: cell.blank, index, title: "new item", isNew: true });
  }
  for (const { fields, index, title, isNew } of items) {
    const within = `${name}, ${title}`;
    const inputs = fields.map((data, place) =>
      add(data, { item: index, inner: cell.blank[place].pointer, isNew }, { label: data.name || title, within }),
    );
    const first = slots.at(-fields.length).pointer;
    const remove = () =>
      element(
        "button",
        {
          class: "remove",
          tabindex: -1,
          "aria-label": `Remove ${within}`,
          title: "Remove this item",
          onclick: () => listeners.onRemove(slotAt(first)),
        },
        "×",
      );
    const item = keep(`item ${first}`, () => element("div", { class: "item" }));
    arrange(item, [...inputs, keep(`remove ${first}`, remove)]);
    children.push(item);
  }
  const adder = () =>
    element("button", { class: "add", onclick: () => listeners.onAdd(slotAt(cell.pointer)) }, "Add an item");
  const group = keep(`list ${cell.pointer}`, () =>
    element("div", { class: "items", role: "group", "aria-label": name }),
  );
  arrange(group, [...children, keep(`add ${cell.pointer}`, adder)]);
  return group;
}
