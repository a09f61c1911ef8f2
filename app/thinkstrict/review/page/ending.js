// The last screen: how right the run was, its table, and the command for the next files.

import { get, post } from "./api.js";
import { byId, counted, element, percent, tell } from "./dom.js";
import * as list from "./list.js";

const dialog = byId("ending");

export function start(onSpotCheck) {
  byId("ending-close").addEventListener("click", () => dialog.close());
  byId("sample-more").addEventListener("click", () => {
    dialog.close();
    onSpotCheck();
  });
  byId("copy").addEventListener("click", async () => {
    getSelection().selectAllChildren(byId("command"));
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  });
}

export async function show() {
  const { counts, unit } = await list.refresh();
  byId("ending-title").textContent = counts.left
    ? `${counted(counts.left, unit)} still to check`
    : "Nothing is left to check";
  byId("score").replaceChildren(element("p", { class: "quiet" }, "Counting…"));
  tell(
    byId("sample-more"),
    counts.sampled < counts.sure ? (counts.sampled ? "Spot-check more values" : "Start the spot check") : null,
  );
  byId("copy").textContent = "Copy";
  dialog.showModal();
  byId("ending-title").focus(); // and not a button, which one Enter too many would press
  fill(counts).catch((error) => byId("score").replaceChildren(element("p", { class: "banner bad" }, error.message)));
}

async function fill(counts) {
  const { score, command, table } = await get("outcome");
  byId("score").replaceChildren(...told(score, counts));
  byId("command").replaceChildren(...command.split(/(?<= )/).map((word) => element("span", {}, word)));
  tell(byId("table-state"), table && `Updating ${table}…`);
  if (table) tell(byId("table-state"), await updated(table));
}

async function updated(table) {
  try {
    const [problem] = await post("table");
    return problem
      ? `${table} was left as it is: ${problem}. The download is a new table.`
      : `${table} has your corrections.`;
  } catch (error) {
    return error.message;
  }
}

function told({ right, of, estimate, is_fair }, { sampled }) {
  const line = (text) => element("p", {}, text);
  const figure = (number, text) => element("p", { class: "figure" }, element("strong", {}, number), " ", text);
  if (!of) return [line("No value has been checked yet. A spot check of a random sample tells how right the run is.")];
  const checked = figure(
    `${right.toLocaleString("en")} of ${of.toLocaleString("en")}`,
    "values that you checked were right.",
  );
  if (!estimate) {
    const advice =
      "Those say little about the rest. A spot check of a random sample tells how right the whole run is.";
    return is_fair ? [checked] : [checked, line(advice)];
  }
  const [low, high] = estimate.interval.map(percent);
  const basis = `The 95% interval is ${low} to ${high}, from a spot check of ${counted(sampled, "sure value")}.`;
  return [
    figure(`About ${percent(estimate.share)}`, `of the run's values were right before your corrections. ${basis}`),
    checked,
  ];
}
