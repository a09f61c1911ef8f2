// One page of a document, as a picture or as text. It loads when it is needed, and marks a passage.

import { get, urlOf } from "./api.js";
import { element } from "./dom.js";

const LEAST_DRAG = 0.004; // of the page's side. Less is a click
const READABLE = 1.1; // the height of a usual word, in rem, where the page has room for that
const LINES_OF_A_PAGE = 60; // presumed of one that has no words
const WAKING = 300; // milliseconds in which a click only brings the window to the front

let wokeAt = -WAKING;
addEventListener("focus", (event) => (wokeAt = event.timeStamp));

export class Sheet {
  /** `onTake` gets a text that was clicked or dragged over, and whether Shift was held. */
  constructor(key, index, { title, has_picture, lines }, { asText, onTake }) {
    Object.assign(this, { key, index, title, onTake, isPicture: has_picture && !asText });
    this.body = element("div", { class: this.isPicture ? "picture" : "text", dir: this.isPicture ? null : "auto" });
    this.body.style.setProperty("--lines", lines);
    this.element = element("div", { class: "sheet waiting" }, title && element("h3", {}, title), this.body);
    this.marks = element("div");
  }

  load() {
    this.loading ??= this.#fill().catch((error) => {
      this.loading = null;
      this.body.replaceChildren(element("p", { class: "banner" }, `This page can't be shown: ${error.message}`));
      throw error;
    });
    return this.loading;
  }

  /** Offsets count code points, as the server's do. */
  textOf(start, end) {
    return this.letters.slice(start, end).join("");
  }

  /** Returns the element to scroll to. With no offsets, the mark is taken away. */
  mark(start = 0, end = 0) {
    if (this.isPicture) {
      this.marks.replaceChildren(...this.#lines(start, end).map((box) => placed(element("mark"), box)));
      return this.marks.firstChild;
    }
    const marked = start < end && element("mark", {}, this.textOf(start, end));
    this.body.replaceChildren(this.textOf(0, start), marked || "", this.textOf(end));
    return marked;
  }

  /** The passage and what is around it, cut from the picture and large enough to read. */
  cutting(start, end) {
    const boxes = this.image?.naturalWidth ? this.#lines(start, end) : [];
    if (!boxes.length) return null;
    const { naturalWidth: width, naturalHeight: height } = this.image;
    const scaled = (box) => box.map((side, index) => side * (index % 2 ? height : width));
    const [left, top, right, bottom] = scaled(boxes.reduce(joined));
    const line = Math.min(...boxes.map(scaled).map((box) => box[3] - box[1]));
    const wide = Math.min(width, Math.max(right - left + 2 * line, 26 * line));
    const [x, y] = [Math.max(0, Math.min(right + line, width) - wide), top - line * 0.7];
    const canvas = element("canvas", {
      width: Math.ceil(wide),
      height: Math.ceil(Math.min(bottom - top + 1.4 * line, wide / 2)),
    });
    const context = canvas.getContext("2d");
    context.drawImage(this.image, -x, -y);
    Object.assign(context, { fillStyle: "#ffe27a", globalCompositeOperation: "multiply" });
    for (const box of boxes.map(scaled))
      context.fillRect(box[0] - x - 2, box[1] - y - 2, box[2] - box[0] + 4, box[3] - box[1] + 4);
    return canvas;
  }

  async #fill() {
    const query = { key: this.key, index: this.index };
    this.image =
      this.isPicture &&
      element("img", { src: urlOf("picture", query), alt: this.title || "The page", draggable: "false" });
    const drawn =
      this.image &&
      this.image.decode().then(
        () => true,
        () => false,
      );
    const { text, words } = await get("sheet", query);
    this.letters = [...text];
    this.isPicture = await drawn;
    this.words = words.length ? words.map(([start, end, ...box]) => ({ start, end, box })) : wordsOf(this.letters);
    this.element.classList.remove("waiting");
    if (this.isPicture) {
      this.#size();
      this.body.replaceChildren(this.image, this.marks, element("p", { class: "unseen" }, text));
      this.body.addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(event));
    } else {
      this.body.className = "text";
      this.body.addEventListener("mouseup", (event) => this.#takeSelection(event));
      this.mark();
    }
  }

  #size() {
    const shape = this.image.naturalWidth / this.image.naturalHeight;
    const heights = this.words.flatMap(({ box }) => (box ? [box[3] - box[1]] : [])).sort((one, other) => one - other);
    const usual = heights[heights.length >> 1] || 1 / LINES_OF_A_PAGE;
    this.element.style.setProperty("--shape", shape);
    this.element.style.setProperty("--readable", `${(shape / usual) * READABLE}rem`);
  }

  /** A box for each line of the passage. */
  #lines(start, end) {
    const lines = [];
    for (const { box } of this.words.filter((word) => word.box && word.start < end && word.end > start)) {
      const [last, middle] = [lines.at(-1), (box[1] + box[3]) / 2];
      if (last && last[1] < middle && middle < last[3]) lines[lines.length - 1] = joined(last, box);
      else lines.push(box);
    }
    return lines;
  }

  #takeSelection(event) {
    const text = getSelection().toString();
    if (text.trim()) this.onTake(text, event.shiftKey);
  }

  #drag(down) {
    down.preventDefault(); // so that the field keeps the focus
    if (down.timeStamp - wokeAt < WAKING) return;
    const shares = ({ clientX, clientY }) => {
      const { left, top, width, height } = this.image.getBoundingClientRect();
      return [(clientX - left) / width, (clientY - top) / height];
    };
    const [start, band, ended] = [shares(down), element("div", { class: "band" }), new AbortController()];
    const area = (event) => joined([...start, ...start], [...shares(event), ...shares(event)]);
    const listen = (type, listener) => this.body.addEventListener(type, listener, { signal: ended.signal });
    this.body.setPointerCapture(down.pointerId);
    listen("pointermove", (event) => this.body.append(placed(band, area(event))));
    listen("lostpointercapture", () => [ended.abort(), band.remove()]);
    listen("pointerup", (event) => {
      const words = this.words.filter(({ box }) => box && isTaken(box, area(event)));
      const gap = (word, index) => (index && words[index - 1].end < word.start ? " " : "");
      const text = words.map((word, index) => gap(word, index) + this.textOf(word.start, word.end)).join("");
      if (text) this.onTake(text, event.shiftKey);
    });
  }
}

/** A word is taken if the area touches it across, and holds its middle or lies within its line. */
function isTaken(box, [left, top, right, bottom]) {
  const middle = (box[1] + box[3]) / 2;
  const isInLine = box[1] <= (top + bottom) / 2 && (top + bottom) / 2 <= box[3];
  return left - LEAST_DRAG < box[2] && box[0] < right + LEAST_DRAG && (isInLine || (top <= middle && middle <= bottom));
}

const joined = (one, other) => one.map((side, index) => (index < 2 ? Math.min : Math.max)(side, other[index]));

function placed(target, [left, top, right, bottom]) {
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [name, share] of Object.entries(sides)) target.style[name] = `${share * 100}%`;
  return target;
}

function wordsOf(letters) {
  const words = [];
  letters.forEach((letter, index) => {
    if (/[\s|]/.test(letter)) return;
    if (words.at(-1)?.end === index) words.at(-1).end++;
    else words.push({ start: index, end: index + 1 });
  });
  return words;
}
