// Joins the parts of the page, and keeps it in step with what others store.

import { get, post } from "./api.js";
import { announce, byId, pause } from "./dom.js";
import * as editing from "./editing.js";
import * as ending from "./ending.js";
import * as finder from "./finder.js";
import * as form from "./form.js";
import * as header from "./header.js";
import * as keys from "./keys.js";
import * as list from "./list.js";
import * as route from "./route.js";
import * as saving from "./saving.js";
import * as viewer from "./viewer.js";

const LOOK_EVERY = 1000; // milliseconds

/** Nothing is done while the run has no row yet. */
const onField = (task) => () => form.active && task(form.active);

const stepping = (task) => async () => {
  await task();
  list.refresh().catch(onError);
};

const commands = {
  accept: stepping(onField(accept)),
  acceptAll: stepping(onField(() => route.doAndGoOn(editing.acceptAll))),
  absent: stepping(
    onField((slot) => (slot.isNew ? editing.markAbsent(slot) : route.doAndGoOn(() => editing.markAbsent(slot)))),
  ),
  emptyList: stepping(onField(editing.markAbsent)),
  revert: onField(revert),
  find: onField((slot) => finder.open(form.evidenceNear(slot), (text) => take(text, false))),
  addItem: stepping(onField(editing.beginItem)),
  removeItem: stepping(onField(editing.removeItem)),
  undo: stepping(() => (form.active && form.draftOf(form.active) ? revert(form.active) : route.travel("undo"))),
  redo: stepping(() => route.travel("redo")),
  previousField: onField((slot) => form.focus(form.slots[form.slots.indexOf(slot) - 1])),
  nextField: onField((slot) => form.focus(form.slots[form.slots.indexOf(slot) + 1])),
  toFields: () => form.row && (form.active ? form.focus(form.active) : route.open(form.row.key)),
  previousRow: () => route.openBeside("before"),
  nextRow: () => route.openBeside("after"),
  previousInList: () => route.openBeside("before", false),
  nextInList: () => route.openBeside("after", false),
  firstFound: route.openFirstFound,
  toList: () => byId("rows").focus(),
  search: () => byId("search").select(),
  pageUp: () => viewer.scroll(-1),
  pageDown: () => viewer.scroll(1),
  zoomIn: () => viewer.zoomBy(1.25),
  zoomOut: () => viewer.zoomBy(0.8),
  asText() {
    viewer.toggleText();
    showEvidence();
  },
  spotCheck: route.toggleSpotCheck,
  finish: route.finish,
  help: () => byId("help").showModal(),
};

function accept(slot) {
  const next = form.slots[form.slots.indexOf(slot) + 1];
  if (!slot.isNew) return route.doAndGoOn(() => editing.settle(slot));
  return next?.isNew ? form.focus(next) : editing.settle(slot);
}

function revert(slot) {
  if (slot.isNew && !form.draftOf(slot)) return editing.dropItem();
  form.dropDraft(slot);
  form.focus(slot);
  showEvidence();
}

/** A passage of the document goes into the active field, to be saved with Enter. */
function take(text, isAdded) {
  const slot = form.active;
  if (!slot) return;
  if (text !== null) form.type(slot, `${isAdded ? slot.field.text : ""} ${text}`.replace(/\s+(\|\s+)*/g, " ").trim());
  else showEvidence();
  form.focus(slot);
}

async function showEvidence() {
  if (!form.active) return;
  const { field } = form.active;
  const place = await viewer.placeOf(form.evidenceNear(form.active));
  if (field !== form.active?.field) return;
  const sheet = await viewer.mark(place, { isNear: !field.data.evidence });
  if (field !== form.active?.field) return;
  field.showCutting(field.data.evidence && sheet?.cutting(place[1], place[2]), Boolean(place));
  field.element.scrollIntoView({ block: "nearest" });
}

/** What was typed is saved when its field is left, unless it has been refused. */
function onEnter(left) {
  finder.close();
  showEvidence();
  const isDue = (slot) =>
    slot && slot !== form.active && !slot.isNew && form.draftOf(slot) && !slot.field.fault.textContent;
  if (isDue(left))
    keys.run(stepping(() => isDue(form.slotAt(left.pointer)) && editing.settle(form.slotAt(left.pointer))));
}

function onError(error) {
  if (!(error instanceof saving.NotSaved)) header.showTrouble(error.message);
  if (!("status" in error || error instanceof saving.NotSaved)) reportError(error);
}

/** Shows what another tab, the table or a run has done to the row on show. False if a step came in between. */
async function follow() {
  if (!form.row) {
    keys.run(route.begin);
    return true;
  }
  const [key, count] = [form.row.key, saving.count];
  const row = await get("row", { key }).catch((error) => (error.status === 404 ? form.row : Promise.reject(error)));
  if (keys.isBusy() || key !== form.row.key || count !== saving.count) return false;
  if (JSON.stringify(row) !== JSON.stringify(form.row)) {
    form.show(row);
    announce("This row was changed elsewhere.");
    if (await viewer.refresh()) showEvidence();
  }
  return true;
}

async function watch() {
  for (let stamp = null; ;) {
    let isCounting = false;
    try {
      const state = document.hidden && stamp ? null : await list.refresh();
      isCounting = state?.counts.pending > 0;
      if (state && state.stamp !== stamp && !keys.isBusy() && (await follow())) stamp = state.stamp;
    } catch (error) {
      onError(error);
    }
    await pause(isCounting && form.row && !keys.isBusy() ? 0 : LOOK_EVERY);
  }
}

form.start({
  onEnter,
  onChoose(slot, value) {
    form.focus(slot);
    keys.run(
      stepping(() => (slot.isNew ? editing.choose(slot, value) : route.doAndGoOn(() => editing.choose(slot, value)))),
    );
  },
  onAdd: (slot) => keys.run(stepping(() => editing.beginItem(slot))),
  onRemove: (slot) => keys.run(stepping(() => editing.removeItem(slot))),
});
list.start({ onChoose: (key) => keys.run(() => route.open(key)), onState: header.show, onError });
viewer.start(take);
ending.start(() => keys.run(route.toggleSpotCheck));
keys.start(commands, onError);
byId("help-close").addEventListener("click", () => byId("help").close());
addEventListener("blur", () => saving.count && post("table").catch(() => {})); // they may be going to the spreadsheet
keys.run(route.begin);
watch();
