// Runs commands one at a time, from keys and buttons. What is typed while one is under way waits for it.

import { byId, element } from "./dom.js";
import * as finder from "./finder.js";
import * as form from "./form.js";

const IS_MAC = /Mac|iP/.test(navigator.platform);
// A chord, its command, and what the help says. Ctrl stands for Command too.
const IN_A_FIELD = [
  ["Enter", "accept", "Accept the value, or save what you typed, and go on to the next one to check"],
  ["Ctrl+Enter", "acceptAll", "Accept the rest of this document, and go on"],
  ["Delete, Enter", null, "Mark the value as absent"],
  ["Escape", "revert", "Drop what you typed"],
  ["ArrowUp", "previousField", "The field above"],
  ["ArrowDown", "nextField", "The field below"],
  ["ArrowLeft, ArrowRight", null, "Go through a field's options"],
  ["Ctrl+F", "find", "Find a value in the document, and take it"],
  ["Ctrl+I", "addItem", "Insert an item in a list"],
  ["Ctrl+D", "removeItem", "Delete this item"],
];
const ANYWHERE = [
  ["Ctrl+Z", "undo", "Undo a step"],
  ["Ctrl+Shift+Z", "redo", "Do it again"],
  ["Alt+ArrowUp", "previousRow", "The document before"],
  ["Alt+ArrowDown", "nextRow", "The document after"],
  ["PageUp", "pageUp", "Scroll the document up"],
  ["PageDown", "pageDown", "Scroll it down"],
  ["Alt+PageUp", "zoomIn", "Zoom in"],
  ["Alt+PageDown", "zoomOut", "Zoom out"],
  ["Ctrl+K", "search", "Search the list"],
  ["Ctrl+E", "finish", "End: the score, the spot check and the table"],
  ["F1", "help", "These keys"],
];
const byChord = (rows) => Object.fromEntries(rows.map(([chord, command]) => [chord, command]));
const IN_THE_LIST = { ArrowUp: "previousInList", ArrowDown: "nextInList", Enter: "toFields", Escape: "toFields" };
const IN_THE_SEARCH = { ArrowDown: "toList", Enter: "firstFound" };

let commands, onError;
let [queue, running, waiting] = [Promise.resolve(), 0, []];

export function start(given, listener) {
  [commands, onError] = [given, listener];
  addEventListener("keydown", onKey);
  for (const button of document.querySelectorAll("[data-command]")) {
    button.addEventListener("click", () => run(commands[button.dataset.command]));
    button.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
  }
  byId("keys").append(...[...IN_A_FIELD, ...ANYWHERE].map(helpRow));
  for (const key of document.querySelectorAll("kbd")) key.textContent = spelled(key.textContent);
}

export const isBusy = () => running > 0;

export function run(task) {
  running++;
  document.body.classList.add("busy");
  queue = queue
    .then(task)
    .catch((error) => {
      waiting = []; // those keys were meant for what was to follow
      onError(error);
    })
    .finally(() => {
      running--;
      while (!running && waiting.length) replay(waiting.shift());
      document.body.classList.toggle("busy", running > 0);
    });
}

function onKey(event) {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  const key = event.key?.length === 1 ? event.key.toUpperCase() : event.key;
  const isText = event.key?.length === 1 && !event.metaKey && event.ctrlKey === (event.ctrlKey && event.altKey);
  const chord = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift", key]
    .filter(Boolean)
    .join("+");
  // A key that is held down accepts and deletes nothing unseen.
  if (event.repeat && /Enter|Ctrl\+D/.test(chord) && taskFor(chord)) return event.preventDefault();
  const pressed = { chord, text: isText ? event.key : null, row: form.row?.key };
  if (running && (isText || /^(Backspace|Delete|Arrow\w+)$/.test(chord) || taskFor(chord))) waiting.push(pressed);
  else if (!obey(chord)) return;
  event.preventDefault();
}

function replay({ chord, text, row }) {
  const isUnseen = chord.endsWith("Enter") && row !== form.row?.key && isInField() && !form.draftOf(form.active);
  if (isUnseen || document.querySelector("dialog[open]") || obey(chord)) return;
  if (text) document.execCommand("insertText", false, text);
  else if (chord === "Backspace" || chord === "Delete")
    document.execCommand(chord === "Delete" ? "forwardDelete" : "delete");
}

function obey(chord) {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[chord];
  if (by && isInField()) return form.active.field.cycle(by);
  const task = taskFor(chord);
  if (task) run(task);
  return Boolean(task);
}

const isInField = () => document.activeElement === form.active?.field.control;

function taskFor(chord) {
  const { id, tagName } = document.activeElement;
  if (id === "find") return finder.taskFor(chord) ?? (chord === "Ctrl+F" && (() => {}));
  if (id === "search" && chord.endsWith("+Z")) return null;
  let own = { rows: IN_THE_LIST, search: IN_THE_SEARCH }[id] ?? { Escape: "toFields", "Ctrl+F": "find" };
  if (isInField()) {
    const { field } = form.active;
    const by = { ArrowUp: -1, ArrowDown: 1 }[chord];
    if (by && field.keepsArrow(by)) return null;
    own = { ...byChord(IN_A_FIELD), ...(field.isList && { Delete: "emptyList" }) };
  } else if (tagName === "BODY") own = { ...own, Enter: "toFields" };
  return commands[own[chord] ?? byChord(ANYWHERE)[chord]];
}

function spelled(chord) {
  const arrows = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };
  const text = chord.replace(/Arrow\w+/g, (name) => arrows[name]).replaceAll("+", " ");
  return IS_MAC ? text.replace("Ctrl", "⌘").replace("Alt", "⌥") : text;
}

function helpRow([chord, , text]) {
  return element("tr", {}, element("th", { scope: "row" }, element("kbd", {}, chord)), element("td", {}, text));
}
