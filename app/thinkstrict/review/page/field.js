// One value's input, with what is known of it: its state, its evidence, its options and what is wrong with it.

import { element, percent, sentence, tell } from "./dom.js";
import { Options } from "./options.js";

const STATES = { doubtful: "check", open: "open", accepted: "✓", corrected: "edited", sure: "" };
const HINTS = { date: "2031-08-17", time: "14:30:00Z", "date-time": "2031-08-17T14:30:00Z", json: "JSON" };
const KEYBOARDS = { number: "decimal", integer: "numeric", email: "email" };
const lastReading = {}; // by kind, which of an ambiguous text's readings was chosen last
let made = 0;

export class Field {
  /** `listeners` has `onType`, and `onChoose` for a value that was clicked, as JSON. */
  constructor(data, { label, within, summary }, listeners) {
    Object.assign(this, { data, listeners, id: `field-${++made}` });
    this.isList = summary !== undefined;
    this.control = this.isList ? element("button", { class: "summary" }, summary) : this.#input();
    this.control.id = this.id;
    this.control.setAttribute("aria-describedby", `${this.id}-fault ${this.id}-facts`);
    this.first = this.control.value; // as the input spells it, which drops a carriage return
    this.fault = element("div", { id: `${this.id}-fault`, class: "fault", role: "alert" });
    this.cutting = element("div", { class: "cutting", "aria-hidden": "true" });
    this.options = data.options.length ? new Options(data.options, this.control, listeners.onChoose) : null;
    const status =
      data.state === "doubtful" && data.confidence !== null && !data.reason
        ? percent(data.confidence)
        : STATES[data.state];
    this.element = element(
      "div",
      { class: `field ${data.state} ${data.kind}` },
      element("label", { for: this.id }, within && element("span", { class: "unseen" }, `${within}, `), label),
      this.control,
      element("span", { class: `status ${data.state}`, "aria-hidden": "true" }, status),
      this.fault,
      data.reason &&
        element("p", { class: "reason" }, data.conflict ? "Two values were given for this." : sentence(data.reason)),
      data.conflict && this.#choices(this.#sides()),
      element("div", { class: "more" }, this.options?.element, this.cutting, this.#facts()),
    );
  }

  get text() {
    return this.isList ? "" : this.control.value;
  }

  set text(text) {
    if (this.isList || this.control.value === text) return;
    this.control.value = text;
    this.options?.filter();
  }

  /** What a step sends for it. */
  get given() {
    return this.options?.chosen ? { value: this.options.chosen.value } : { text: this.text };
  }

  focus() {
    this.control.focus({ preventScroll: true });
    if (!this.isList) this.control.select();
  }

  /** In a text of several lines, an arrow moves the caret until that is at an end. */
  keepsArrow(by) {
    const { value, selectionStart: start, selectionEnd: end } = this.control;
    return !this.isList && start === end && (by < 0 ? value.slice(0, start) : value.slice(end)).includes("\n");
  }

  /** `readings` are what an ambiguous text may mean. One is put in, for Enter to confirm. */
  showFault(message, readings = []) {
    this.readings = readings;
    this.fault.replaceChildren(message ?? "", ...(readings.length ? [this.#choices(readings)] : []));
    this.control.setAttribute("aria-invalid", Boolean(message));
    if (readings.length) {
      this.text = (readings[lastReading[this.data.kind]] ?? readings[0]).text;
      this.listeners.onType();
    }
  }

  /** Left and right go through its options, the readings of an ambiguous text, or the sides of a conflict. */
  cycle(by) {
    const offered = this.readings?.length ? this.readings : this.data.conflict && !this.isList ? this.#sides() : null;
    if (!offered && !this.options) return false;
    if (offered) {
      const at = offered.findIndex((each) => each.text === this.text);
      this.text = offered.at(at < 0 ? Math.min(by, 0) : (at + by) % offered.length).text;
      if (offered === this.readings) lastReading[this.data.kind] = offered.findIndex((each) => each.text === this.text);
    } else this.options.move(by);
    this.control.select();
    this.listeners.onType();
    return true;
  }

  showCutting(canvas, isPlaced) {
    this.cutting.replaceChildren(canvas ?? "");
    this.element.classList.toggle("has-cutting", Boolean(canvas));
    tell(this.unplaced, this.data.evidence && !isPlaced ? "It can't be shown in the document." : null);
  }

  #input() {
    const { kind, text, is_absent, state } = this.data;
    const isLong = kind === "text" || kind === "json";
    const control = element(isLong ? "textarea" : "input", {
      rows: isLong ? Math.min(6, text.match(/.{1,30}/g)?.length ?? 1) : null, // where CSS can't size it by its text
      dir: "auto",
      spellcheck: "false", // some browsers send what they check to a server
      autocomplete: "off",
      inputmode: KEYBOARDS[kind],
      placeholder: state === "open" ? HINTS[kind] : is_absent || text ? "absent" : "empty",
      oninput: () => {
        this.options?.filter();
        this.showFault(null);
        this.listeners.onType();
      },
    });
    control.value = text;
    return control;
  }

  #sides() {
    const { text, conflict } = this.data;
    return [
      { text, from: "The table: " },
      { ...conflict, from: "Before that: " },
    ];
  }

  #choices(offered) {
    const button = ({ text, value, from }) =>
      element(
        "button",
        { tabindex: this.isList ? null : -1, onclick: () => this.listeners.onChoose(value) },
        from,
        (this.isList && value === undefined ? "the items below" : text) || "absent",
      );
    return element("p", { class: "choices" }, offered.map(button), !this.isList && element("kbd", {}, "← →"));
  }

  #facts() {
    const { state, description, confidence, evidence, models, wanted, is_absent } = this.data;
    const quoted = (text) => element("q", { dir: "auto" }, text);
    const line = (...parts) => element("p", {}, ...parts);
    const hasNone = !evidence && !this.isList && state !== "open" && confidence !== null;
    this.unplaced = element("p", { hidden: "" });
    return element(
      "div",
      { id: `${this.id}-facts`, class: "facts quiet" },
      element("span", { class: "unseen" }, `${state === "open" ? "To fill in" : state}. `),
      evidence && element("p", { class: "says" }, "The document says ", quoted(evidence.text), ". "),
      this.unplaced,
      hasNone && line(is_absent && models === null ? "The model gave no value. " : "No evidence was found. "),
      models !== null && line("The model had ", models ? quoted(models) : "no value", ". "),
      wanted && line("It wanted to write ", quoted(wanted), ". "),
      (description || confidence !== null) &&
        line(description && `${sentence(description)} `, confidence !== null && `Confidence ${percent(confidence)}.`),
    );
  }
}
