// What was typed and is not saved yet. It outlasts a failed save, a move to another row, and a reload of the tab.

const STORE = `drafts ${location.pathname}`;
const rows = new Map(JSON.parse(sessionStorage.getItem(STORE) ?? "[]").map(([key, own]) => [key, new Map(own)]));

addEventListener("beforeunload", (event) => count() && event.preventDefault());

/** By pointer. Each has its `text`, its `cell`, and what was `seen` of that cell when the typing began. */
export const of = (key) => rows.get(key) ?? new Map();

export const count = () => [...rows.values()].reduce((sum, own) => sum + own.size, 0);

/** With null, there is none any more. */
export function put(key, pointer, draft) {
  const own = of(key);
  if (draft) own.set(pointer, draft);
  else own.delete(pointer);
  if (own.size) rows.set(key, own);
  else rows.delete(key);
  sessionStorage.setItem(STORE, JSON.stringify([...rows].map(([each, drafts]) => [each, [...drafts]])));
  dispatchEvent(new Event("drafts"));
}

/** The person has now seen the cell as it is, having changed it themselves or been told of the change. */
export function rebase(key, cell) {
  for (const [pointer, draft] of of(key)) {
    if (draft.cell === cell.pointer) put(key, pointer, { ...draft, seen: cell.seen });
  }
}
