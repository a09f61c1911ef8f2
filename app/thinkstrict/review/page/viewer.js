// The document beside the fields. Its pages load as they come into view, and one passage of it is marked.

import { get } from "./api.js";
import { byId, element, tell } from "./dom.js";
import { Sheet } from "./sheet.js";

const SETTLED = 80; // milliseconds that a page is in view before it loads, so that a fast scroll loads none on its way

const box = byId("sheets");
let shown = { sheets: [] };
let [ahead, marked, turn, zoom, asText] = [null, null, 0, 1, false];
let onTake;

const inView = new Set();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const sheet = shown.sheets[target.dataset.index];
      if (isIntersecting && sheet?.element === target) {
        inView.add(sheet);
        setTimeout(() => inView.has(sheet) && sheet.load().catch(() => {}), SETTLED); // the page itself says why not
      } else inView.delete(sheet);
    }
  },
  { root: box, rootMargin: "50% 0px" },
);

export function start(listener) {
  onTake = listener;
  box.addEventListener("scroll", numberPage);
}

export const key = () => shown.key;

export function open(key) {
  shown = ahead?.key === key && ahead.asText === asText ? ahead : fetched(key);
  [ahead, marked] = [null, null];
  const own = shown;
  watcher.disconnect();
  inView.clear();
  tell(byId("notice"), null);
  box.replaceChildren(element("p", { class: "quiet reading" }, "Reading the file…"));
  own.ready.then(() => {
    if (own !== shown) return;
    tell(byId("notice"), own.source.notice);
    byId("as-text").hidden = !own.source.sheets.some((sheet) => sheet.has_picture);
    box.replaceChildren(...own.sheets.map((sheet) => sheet.element));
    box.scrollTo(0, 0);
    for (const sheet of own.sheets) watcher.observe(sheet.element);
    numberPage();
  });
}

/** Gets the likely next document, with the page of this evidence, while the person is still on this one. */
export async function prepare(key, evidence) {
  if (key === shown.key || key === ahead?.key) return;
  const own = (ahead = fetched(key));
  await own.ready;
  await own.sheets[own.source.places[evidence?.id]?.[0] ?? 0]?.load().catch(() => {});
}

/** True if the file or its answer had changed, and the document was opened anew. */
export async function refresh() {
  const own = shown;
  await own.ready;
  const isChanged = JSON.stringify(await get("source", { key: own.key })) !== JSON.stringify(own.source);
  if (isChanged && own === shown) open(own.key);
  return isChanged;
}

/** A sheet's index and two offsets, or nothing. */
export async function placeOf(evidence) {
  const own = shown;
  await own.ready;
  return own === shown ? own.source.places[evidence?.id] : null;
}

/** Marks the place and goes to it. Returns its sheet, unless something else was marked meanwhile. */
export async function mark(place, { isNear = false } = {}) {
  const [own, sheet] = [++turn, place && shown.sheets[place[0]]];
  marked?.mark();
  marked = null;
  if (!sheet) return null;
  if (!sheet.letters && !inView.has(sheet)) sheet.element.scrollIntoView();
  await sheet.load().catch(() => {});
  if (own !== turn || !sheet.words || !sheet.element.isConnected) return null;
  marked = sheet;
  box.classList.toggle("is-near", isNear);
  const target = sheet.mark(place[1], place[2]) || sheet.element;
  const [inner, outer] = [target.getBoundingClientRect(), box.getBoundingClientRect()];
  const margin = outer.height / 10;
  if (
    inner.top < outer.top + margin ||
    inner.bottom > outer.bottom - margin ||
    inner.left < outer.left ||
    inner.right > outer.right
  ) {
    target.scrollIntoView({ block: target === sheet.element ? "start" : "center", inline: "nearest" });
  }
  return sheet;
}

export function scroll(screens) {
  box.scrollBy(0, screens * box.clientHeight * 0.8);
}

export function zoomBy(factor) {
  zoom = Math.min(4, Math.max(0.5, zoom * factor));
  box.style.setProperty("--zoom", zoom);
  box.querySelector("mark")?.scrollIntoView({ block: "center", inline: "center" });
}

export function toggleText() {
  asText = !asText;
  byId("as-text").setAttribute("aria-pressed", asText);
  open(shown.key);
}

function fetched(key) {
  const own = { key, asText, sheets: [] };
  const failed = (error) => ({ sheets: [], places: {}, notice: `The document can't be shown: ${error.message}` });
  own.ready = get("source", { key })
    .catch(failed)
    .then((source) => {
      own.source = source;
      own.sheets = source.sheets.map((each, index) => new Sheet(key, index, each, { asText: own.asText, onTake }));
      for (const sheet of own.sheets) sheet.element.dataset.index = sheet.index;
    });
  return own;
}

function numberPage() {
  const { left, top, width, height } = box.getBoundingClientRect();
  const middle = document.elementFromPoint(left + width / 2, top + height / 2)?.closest(".sheet");
  const isPaged = shown.sheets.length > 1 && shown.source.sheets.every((sheet) => sheet.has_picture);
  if (middle || !isPaged)
    byId("page-number").textContent = isPaged ? `${+middle.dataset.index + 1} / ${shown.sheets.length}` : "";
}
