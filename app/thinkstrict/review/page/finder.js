// Takes a value from the page by keyboard: find its start or step to it, and lengthen it word by word.

import { get } from "./api.js";
import { byId } from "./dom.js";
import * as viewer from "./viewer.js";

const input = byId("find");
let [places, index, sheet, onEnd] = [[], 0, null, null];
let work = Promise.resolve(); // keys are obeyed in their order, though each may wait for a page

const inTurn = (task) => (work = work.then(task).catch((error) => (byId("found").value = error.message)));

const KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  ArrowRight: () => shift(1),
  ArrowLeft: () => shift(-1),
  "Shift+ArrowRight": () => stretch(1),
  "Shift+ArrowLeft": () => stretch(-1),
  Enter: () => sheet && end(sheet.textOf(places[index][1], places[index][2])),
  Escape: () => end(null),
};

/** It starts on the field's own evidence, if it has any. `listener` gets the text that was taken, or null. */
export function open(evidence, listener) {
  onEnd = listener;
  byId("finder").hidden = false;
  input.value = "";
  input.focus();
  inTurn(async () => show([await viewer.placeOf(evidence)].filter(Boolean)));
}

export function close() {
  byId("finder").hidden = true;
}

/** The task for a key that is the finder's own. */
export const taskFor = (chord) => KEYS[chord] && (() => inTurn(KEYS[chord]));

input.addEventListener("input", () => {
  const text = input.value;
  inTurn(async () => text === input.value && show(await get("find", { key: viewer.key(), text })));
});

function end(text) {
  close();
  onEnd(text);
}

function show(found) {
  [places, index] = [found.map((place) => [...place]), 0];
  return move(0);
}

/** A match grows to whole words. */
async function move(by) {
  index = (index + by + places.length) % places.length || 0;
  sheet = await viewer.mark(places[index]);
  const words = sheet ? touched() : [];
  if (words.length) await select(words[0].start, words.at(-1).end);
  else
    byId("found").value = sheet ? sheet.textOf(places[index][1], places[index][2]) : input.value.trim() && "Not found";
}

const touched = () => sheet.words.filter((word) => word.start < places[index][2] && word.end > places[index][1]);

/** To the next word, or the one before. The right value often stands beside the one that the model took. */
async function shift(by) {
  const own = sheet ? touched() : [];
  const word = own.length && sheet.words[sheet.words.indexOf(by < 0 ? own[0] : own.at(-1)) + by];
  if (word) await select(word.start, word.end);
}

/** To the left it gets shorter and, once it is one word, longer at its start. */
async function stretch(by) {
  const own = sheet ? touched() : [];
  if (!own.length) return;
  const [first, last] = [sheet.words.indexOf(own[0]), sheet.words.indexOf(own.at(-1))];
  const isGrowingBack = by < 0 && (first === last || places[index].isGrowingBack);
  places[index].isGrowingBack = isGrowingBack;
  const [start, end] = isGrowingBack ? [first - 1, last] : [first, last + by];
  if (sheet.words[start] && sheet.words[end]) await select(sheet.words[start].start, sheet.words[end].end);
}

async function select(start, end) {
  places[index].splice(1, 2, start, end);
  byId("found").value = `${index + 1} of ${places.length}: ${sheet.textOf(start, end)}`;
  await viewer.mark(places[index]);
}
