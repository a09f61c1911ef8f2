// The bar on top: what is left, and what is wrong with the connection or the table.

import { byId, counted, tell } from "./dom.js";
import * as route from "./route.js";

let state = null;

addEventListener("spot", () => state && show(state));

export function show(given) {
  state = given;
  const { name, unit, counts, table } = state;
  document.title = `${name} – review`;
  byId("run").textContent = name;
  const [done, of] = route.spot?.of ? [route.spot.done, route.spot.of] : [counts.flagged - counts.left, counts.flagged];
  Object.assign(byId("progress"), { max: of || 1, value: of ? done : 1 });
  byId("left").textContent = route.spot?.of ? `Spot check: value ${done + 1} of ${of}` : left(counts, unit);
  const problems = table?.problems.join("; ");
  tell(byId("table-trouble"), problems && `Your steps are saved, but ${name} was left as it is: ${problems}.`);
  showTrouble(null);
}

export function showTrouble(message) {
  tell(byId("trouble"), message);
}

function left({ rows, left, failed, pending, judged }, unit) {
  if (pending) return `Counting ${counted(rows, unit)}: ${left.toLocaleString("en")} to check so far`;
  if (!left && rows && !judged) return `${counted(rows, unit)}. None is marked, as the run had no --confidence`;
  if (!left) return `Nothing left to check in ${counted(rows, unit)}`;
  const all = `${left.toLocaleString("en")} of ${counted(rows, unit)} left to check`;
  return failed ? `${all}, ${failed.toLocaleString("en")} failed` : all;
}
