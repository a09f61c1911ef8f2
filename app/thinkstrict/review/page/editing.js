// What can be done to the row on show: accept, correct, add and remove. Each makes steps, and has them saved.

import { announce } from "./dom.js";
import * as form from "./form.js";
import { save } from "./saving.js";

let drawn = null;

/** The row's key and the cell that the spot check drew, or null. */
export function setDrawn(given) {
  drawn = given;
}

function stepAt(slot, action, more = {}) {
  const { cell, item, inner } = slot;
  const is_sampled = drawn?.key === form.row.key && drawn.cell === cell.pointer;
  return { action, cell: cell.pointer, seen: form.draftOf(slot)?.seen ?? cell.seen, item, inner, is_sampled, ...more };
}

const newSlots = () => form.slots.filter((slot) => slot.isNew);

/** Saves what is typed there, or else accepts what stands there. */
export function settle(slot) {
  if (slot.isNew) return saveItem();
  return save([form.draftOf(slot) ? stepAt(slot, "set", slot.field.given) : stepAt(slot, "accept")], [slot]);
}

/** `value` is JSON. With none, the value that stands there is meant. */
export function choose(slot, value) {
  if (slot.isNew)
    return form.type(
      slot,
      slot.field.data.options.find((each) => each.value === value)?.text ?? String(JSON.parse(value)),
    );
  return save([value === undefined ? stepAt(slot, "accept") : stepAt(slot, "set", { value })], [slot]);
}

export function markAbsent(slot) {
  return slot.isNew ? form.type(slot, "") : save([stepAt(slot, "set", { text: "" })], [slot]);
}

/** Before the row is left, or all of it is accepted. */
export async function saveDrafts() {
  for (const { pointer } of form.slots.filter((slot) => !slot.isNew && form.draftOf(slot)))
    await settle(form.slotAt(pointer));
  if (newSlots().some(form.draftOf)) await saveItem();
  else if (newSlots().length) form.setAdding(null);
}

/** A conflict is left out, as that is for the person to settle. */
export async function acceptAll() {
  await saveDrafts();
  const isChecked = (cell) =>
    [cell.field, ...(cell.items ?? []).flat()].every(({ state }) => state === "accepted" || state === "corrected");
  const due = form.row.cells.filter(
    (cell) => !cell.field.conflict && (!isChecked(cell) || cell.pointer === drawn?.cell),
  );
  if (due.length)
    await save(
      due.map((cell) => stepAt(form.slotAt(cell.pointer), "accept")),
      [form.active],
    );
}

/** After the slot's item or, from the list's own line, at the end. */
export async function beginItem(slot) {
  if (!slot.cell.items) return announce("This field is not a list.");
  await saveDrafts();
  form.setAdding(slot.cell, slot.item === null ? Infinity : slot.item + 1);
  form.focus(newSlots()[0]);
}

export async function removeItem(slot) {
  if (slot.item === null) return announce("This field is not in an item.");
  if (slot.isNew) return dropItem();
  const own = form.slots.filter((each) => each.cell === slot.cell && each.item === slot.item && !each.isNew);
  await save([stepAt(slot, "remove")], own);
  announce("The item is removed.");
  form.focus(form.slots.slice(form.slots.indexOf(form.active)).find(form.isOpen));
}

export function dropItem() {
  const { cell } = newSlots()[0];
  form.setAdding(null);
  form.focus(form.slotAt(cell.pointer));
}

async function saveItem() {
  const slots = newSlots();
  const texts = Object.fromEntries(slots.map(({ inner, field }) => [inner, field.options?.chosen?.text ?? field.text]));
  const { cell, item } = slots[0];
  await save([stepAt(slots.find(form.draftOf) ?? slots[0], "add", { texts })], slots);
  form.setAdding(null);
  form.focus(form.slots.findLast((slot) => slot.cell.pointer === cell.pointer && slot.item === item));
}
