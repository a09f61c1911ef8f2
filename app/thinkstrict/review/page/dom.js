// Builds elements. A string is always a text node, and never markup.

export const byId = (id) => document.getElementById(id);

/** An attribute that is null or false is left out, and one such as `onclick` is a listener. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Gives the parent these children. Those that it has already are not moved, so they keep the focus. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** The element is hidden while it has no text. The same text is not set again, or a screen reader would repeat it. */
export function tell(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text;
  target.hidden = !text;
}

/** To a screen reader only. */
export function announce(text) {
  byId("said").textContent = text;
}

export const counted = (count, unit) => `${count.toLocaleString("en")} ${unit}${count === 1 ? "" : "s"}`;

/** Only all is 100%. */
export const percent = (share) => `${Math.min(Math.round(share * 100), share < 1 ? 99 : 100)}%`;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
