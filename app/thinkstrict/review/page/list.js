// The list of rows, with its search and filter. Only the rows in view are fetched and drawn.

import { get } from "./api.js";
import { byId, element } from "./dom.js";

const SPARE = 12; // rows drawn on each side of those in view
const STATUSES = { failed: "failed", corrected: "corrected", accepted: "checked", sure: "sure" };

const box = byId("rows");
let current = "";
let asked = 0;
let listeners;

export const query = () => ({ search: byId("search").value, only: byId("only").value });

/** `onChoose` gets a row's key, and `onState` each reply, with the run's counts. */
export function start(given) {
  listeners = given;
  box.addEventListener("scroll", () => refresh().catch(listeners.onError));
  for (const id of ["search", "only"]) {
    byId(id).addEventListener("input", () => {
      box.scrollTop = 0;
      refresh().catch(listeners.onError);
    });
  }
}

export async function choose(key) {
  current = key;
  const { index } = await refresh();
  const [top, height] = [index * rowHeight(), rowHeight()];
  if (
    index !== null &&
    key === current &&
    (top < box.scrollTop || top + 2 * height > box.scrollTop + box.clientHeight)
  ) {
    box.scrollTop = top - box.clientHeight / 3;
  }
}

export async function refresh() {
  const own = ++asked;
  const start = Math.max(0, Math.floor(box.scrollTop / rowHeight()) - SPARE);
  const count = Math.ceil(box.clientHeight / rowHeight()) + 2 * SPARE;
  const state = await get("rows", { ...query(), start, count, key: current });
  if (own === asked) {
    draw(state, start);
    listeners.onState(state);
  }
  return state;
}

const rowHeight = () => 3.25 * parseFloat(getComputedStyle(document.documentElement).fontSize);

let drawn = "";

function draw({ rows, found }, start) {
  const signature = JSON.stringify([rows, found, start, current]);
  if (signature === drawn) return;
  drawn = signature;
  box.style.setProperty("--rows", found);
  box.replaceChildren(...rows.map((row, offset) => option(row, start + offset, found)));
  const chosen = box.querySelector("[aria-selected=true]");
  if (chosen) box.setAttribute("aria-activedescendant", chosen.id);
  else box.removeAttribute("aria-activedescendant");
  byId("no-rows").hidden = found > 0;
}

function option(row, index, found) {
  const status = STATUSES[row.status] ?? `${row.doubts} to check`;
  const made = element(
    "div",
    {
      id: `row-${index}`,
      role: "option",
      title: row.name,
      "aria-selected": String(row.key === current),
      "aria-posinset": index + 1,
      "aria-setsize": found,
      onclick: () => listeners.onChoose(row.key),
    },
    element("span", { class: "name" }, element("bdi", {}, row.name.replace(/^.*\//, ""))),
    element("span", { class: row.status === "sure" ? "unseen" : `status ${row.status}` }, status),
    element("span", { class: "preview quiet" }, row.preview),
  );
  made.style.setProperty("--index", index);
  return made;
}
