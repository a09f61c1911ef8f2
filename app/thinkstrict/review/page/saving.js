// Sends steps, says in place why one was not saved, and keeps those that undo and redo them.

import { post } from "./api.js";
import { announce, byId, counted } from "./dom.js";
import * as drafts from "./drafts.js";
import * as form from "./form.js";

const STORE = `history ${location.pathname}`;
const MOST_STORED = 200; // of the steps that outlast a reload
const history = JSON.parse(sessionStorage.getItem(STORE) ?? '{"undo": [], "redo": []}');

/** Thrown once the person has been told, to stop what was to follow. */
export class NotSaved extends Error {}

/** Goes up with each step, so that a reply from before it can be told. */
export let count = 0;

addEventListener("drafts", showState);
showState();

/** `slots` are those whose drafts the steps carry. The first is where an undo returns to. */
export async function save(steps, slots) {
  const key = form.row.key;
  const { row, undo } = await send(key, steps, slots[0]);
  for (const slot of slots) {
    drafts.put(key, slot.pointer, null);
    slot.field.showFault(null);
  }
  if (steps.every((step) => step.action === "set" || step.action === "accept")) {
    for (const cell of row.cells) if (steps.some((step) => step.cell === cell.pointer)) drafts.rebase(key, cell);
  }
  history.undo.push({ key, steps: undo, pointer: slots[0].isNew ? slots[0].cell.pointer : slots[0].pointer });
  history.redo = [];
  remember();
  form.show(row);
}

/** `from` is "undo" or "redo". `goTo` opens a row, and gives a field the focus. */
export async function travel(from, goTo) {
  const last = history[from].at(-1);
  if (!last) return announce(`There is nothing to ${from}.`);
  await goTo(last.key, last.pointer);
  try {
    const { row, undo } = await send(last.key, last.steps, form.active);
    history[from].pop();
    history[from === "undo" ? "redo" : "undo"].push({ ...last, steps: undo });
    form.show(row);
    form.focus(form.slotAt(last.pointer));
    announce(from === "undo" ? "Undone." : "Done again.");
  } catch (error) {
    if (error.cause?.status === 409) history[from].pop();
    throw error;
  } finally {
    remember();
  }
}

async function send(key, steps, slot) {
  count++;
  try {
    return await post("steps", { key, steps });
  } catch (error) {
    explain(error, steps, slot);
    throw new NotSaved(error.message, { cause: error });
  } finally {
    count++;
  }
}

function explain({ status, message, details }, steps, slot) {
  let [at, told] = [form.slotAt(details.pointer) ?? slot, message];
  if (status === 409) {
    form.show(details.row);
    const cell = details.row.cells.find((each) => each.pointer === details.cell);
    if (cell) drafts.rebase(details.row.key, cell);
    at = (slot.cell.pointer === details.cell && form.slotAt(slot.pointer)) || form.slotAt(details.cell) || form.active;
    const now = cell?.items
      ? "This list was changed elsewhere"
      : `This was changed elsewhere, to ${at.field.first ? `“${at.field.first}”` : "absent"}`;
    const isTyped = form.draftOf(at);
    if (steps[0].action === "restore") told = `${now}, so your step was not undone.`;
    else told = isTyped ? `${now}. Enter saves yours over it, and Escape keeps it.` : `${now}. Look at it again.`;
  } else if (status !== 422) told = `Not saved: ${message} What you typed is kept. Enter tries again.`;
  at.field.showFault(told, details.readings);
  form.focus(at);
  at.field.element.scrollIntoView({ block: "nearest" });
}

function remember() {
  const stored = { undo: history.undo.slice(-MOST_STORED), redo: history.redo.slice(-MOST_STORED) };
  try {
    sessionStorage.setItem(STORE, JSON.stringify(stored));
  } catch {
    sessionStorage.removeItem(STORE); // it is full, and the drafts have the first claim on it
  }
  showState();
}

function showState() {
  byId("undo").disabled = !history.undo.length;
  const unsaved = drafts.count();
  byId("saved").textContent = unsaved
    ? `${counted(unsaved, "value")} not saved`
    : history.undo.length
      ? "All saved"
      : "";
  byId("accept").textContent = unsaved ? "Save" : "Accept";
}
