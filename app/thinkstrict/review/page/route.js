// Which row and which field come next: first what is left to check, and in a spot check what was drawn.

import { get } from "./api.js";
import { announce, byId, counted, element } from "./dom.js";
import * as editing from "./editing.js";
import * as ending from "./ending.js";
import * as finder from "./finder.js";
import * as form from "./form.js";
import * as list from "./list.js";
import * as saving from "./saving.js";
import * as viewer from "./viewer.js";

const TRIES_AT_FIRST = 10; // for a row to check, before the first row is shown instead
const SAMPLE = 30; // values in one round of the spot check

/** During a spot check, its `size`, how many are `done`, and the `key` and `cell` that are up. */
export let spot = null;

const neighbours = (key = form.row?.key ?? "") => get("neighbours", { ...list.query(), key });

/** With no pointer, the first value to check gets the focus. With `false`, the focus stays where it is. */
export async function open(key, pointer) {
  if (key !== form.row?.key) {
    if (form.row) await editing.saveDrafts();
    const row = await get("row", { key });
    finder.close();
    viewer.open(key);
    form.show(row);
    byId("name").replaceChildren(element("bdi", {}, row.name));
    history.replaceState(null, "", `#${encodeURIComponent(key)}`);
    announce(
      `${row.name}, ${row.error ? "failed" : `${counted(form.slots.filter(form.isOpen).length, "value")} to check`}`,
    );
    Promise.all([list.choose(key), prepareNext()]).catch(() => {}); // the next look at the list tells what is wrong
  }
  form.markDrawn(spot?.key === key ? spot.cell : null);
  if (pointer !== false) form.focus(form.slotAt(pointer) ?? form.slots.find(form.isOpen) ?? form.slots[0]);
}

/** The row that the tab was on, or else the first in the list. */
export async function begin() {
  const key = decodeURIComponent(location.hash.slice(1));
  const isThere = key && (await get("row", { key }).catch(() => null));
  const first = isThere ? key : await untilOneIsLeft(TRIES_AT_FIRST).then(({ left, after }) => left ?? after);
  if (first) await open(first);
  else byId("name").replaceChildren(element("bdi", {}, "No row has been answered yet"));
}

export async function openBeside(side, pointer) {
  const key = (await neighbours())[side];
  if (key) await open(key, pointer);
}

export async function openFirstFound() {
  const { after } = await neighbours("");
  if (after) await open(after);
}

/** Does something to the active field, and goes on to what is then due. */
export async function doAndGoOn(task) {
  const [{ pointer, cell, field }, hadDoubts] = [form.active, form.slots.some(form.isOpen)];
  await task();
  const at = form.slots.indexOf(form.slotAt(pointer) ?? form.active);
  const later = form.slots.slice(at + 1).filter((slot) => !field.isList || slot.cell.pointer !== cell.pointer);
  if (spot) return nextDrawn(later.find((slot) => slot.cell.pointer === spot.cell));
  const due = [...later, ...form.slots].find(form.isOpen);
  const next = due ?? (!hadDoubts && later.find((slot) => slot.field.data.state === "sure"));
  if (next) form.focus(next);
  else await nextRow(hadDoubts);
}

export async function toggleSpotCheck() {
  if (spot) return setSpot(null);
  let size = SAMPLE;
  for (let values; (values = await drawn(size)).length === size && values.every((each) => each.is_done);)
    size += SAMPLE;
  setSpot({ size });
  await nextDrawn();
}

/** `from` is "undo" or "redo". A spot check goes back to the value whose step was undone. */
export async function travel(from) {
  await saving.travel(from, open);
  if (spot) await nextDrawn();
}

export async function finish() {
  if (form.row) await editing.saveDrafts();
  setSpot(null);
  await ending.show();
}

/** In a large run, the rows that have been summed up so far may have none. */
async function untilOneIsLeft(mostTries = Infinity) {
  let found = await neighbours();
  for (let tries = 1; !found.left && !found.is_whole && tries < mostTries; tries++) found = await neighbours();
  return found;
}

async function nextRow(hadDoubts) {
  const found = await untilOneIsLeft();
  const key = found.left ?? (!hadDoubts && found.after);
  await (key ? open(key) : finish());
}

async function drawn(size) {
  for (;;) {
    const { values, is_whole } = await get("sample", { size });
    if (is_whole) return values;
  }
}

/** `within` is the next value of the list that is up, which is done only once it is accepted whole. */
async function nextDrawn(within) {
  const values = await drawn(spot.size);
  const [next, after] = values.filter((each) => !each.is_done);
  if (!next) return finish();
  const isSame = next.key === spot.key && next.cell === spot.cell;
  setSpot({ ...spot, ...next, of: values.length, done: values.filter((each) => each.is_done).length });
  await open(next.key, isSame && within ? within.pointer : next.cell);
  if (after) viewer.prepare(after.key);
}

function setSpot(given) {
  spot = given;
  editing.setDrawn(spot);
  byId("spot-check").setAttribute("aria-pressed", Boolean(spot));
  if (form.row) form.markDrawn(spot?.key === form.row.key ? spot.cell : null);
  dispatchEvent(new Event("spot"));
}

async function prepareNext() {
  const { left, after } = await neighbours();
  if (spot || !(left ?? after)) return;
  await viewer.placeOf(null); // the document on show comes first
  const { key, cells } = await get("row", { key: left ?? after });
  const fields = cells.flatMap((cell) => [cell.field, ...(cell.items ?? []).flat()]);
  await viewer.prepare(key, fields.find((field) => field.state === "doubtful")?.evidence);
}
