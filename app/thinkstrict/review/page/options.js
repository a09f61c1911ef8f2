// A closed set's options under its input, with their probabilities. Typing narrows them.

import { element, percent } from "./dom.js";

const MOST_SHOWN = 8;
let made = 0;

export class Options {
  constructor(options, control, onChoose) {
    Object.assign(this, { options, control, onChoose, id: `options-${++made}` });
    this.list = element("div", { id: this.id, role: "listbox", "aria-label": "Options", class: "choices" });
    this.hint = element("p", { class: "quiet" });
    this.element = element("div", { class: "options" }, this.list, this.hint);
    const attributes = {
      role: "combobox",
      "aria-controls": this.id,
      "aria-autocomplete": "list",
      "aria-expanded": "false",
    };
    for (const [name, value] of Object.entries(attributes)) control.setAttribute(name, value);
    control.addEventListener("focus", () => control.setAttribute("aria-expanded", "true"));
    control.addEventListener("blur", () => control.setAttribute("aria-expanded", "false"));
    this.filter();
  }

  filter() {
    const [text, typed] = [this.control.value, folded(this.control.value)];
    const exact =
      this.options.find((each) => each.text === text) ??
      this.options.find((each) => typed && folded(each.text) === typed);
    const starting = this.options.filter((each) => folded(each.text).startsWith(typed));
    const holding = this.options.filter((each) => typed.split(" ").every((word) => folded(each.text).includes(word)));
    this.fitting = exact || !typed ? this.options : [...new Set([...starting, ...holding])];
    this.#choose(exact ?? (typed ? this.fitting[0] : null));
  }

  move(by) {
    const at = this.fitting.indexOf(this.chosen);
    this.#choose(this.fitting.at(at < 0 ? Math.min(by, 0) : (at + by) % this.fitting.length));
    if (this.chosen) this.control.value = this.chosen.text;
  }

  #choose(chosen) {
    this.chosen = chosen;
    const first = Math.max(0, this.fitting.indexOf(chosen) - MOST_SHOWN + 1);
    const shown = this.fitting.slice(first, first + MOST_SHOWN);
    this.list.replaceChildren(...shown.map((each, index) => this.#option(each, first + index)));
    this.list.hidden = !shown.length;
    const more = this.fitting.length - shown.length;
    this.hint.replaceChildren(
      element("kbd", {}, "← →"),
      more ? ` or type, for ${more} more` : shown.length ? " or type" : " No option fits.",
    );
    if (chosen) this.control.setAttribute("aria-activedescendant", `${this.id}-${this.fitting.indexOf(chosen)}`);
    else this.control.removeAttribute("aria-activedescendant");
  }

  #option(option, index) {
    const { text, value, probability } = option;
    const attributes = { id: `${this.id}-${index}`, role: "option", "aria-selected": String(option === this.chosen) };
    const made = element(
      "span",
      { ...attributes, onclick: () => this.onChoose(value) },
      value === "null" ? element("i", {}, "absent") : text,
    );
    if (probability !== null) made.append(" ", element("small", {}, percent(probability)));
    return made;
  }
}

const folded = (text) =>
  text
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();
