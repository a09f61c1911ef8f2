// Asks the command that serves this page. The URLs are relative, so each carries the token.

const GONE = "thinkstrict review does not answer. Is it still running?";
const SECONDS_TO_SAVE = 20;

/** `status` is 0 if there was no reply. */
export class ApiError extends Error {
  constructor(status, details) {
    super(details.message ?? `the request failed with status ${status}`);
    Object.assign(this, { status, details });
  }
}

export const urlOf = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;

export const get = (route, query) => ask(urlOf(route, query));

export function post(route, body = {}) {
  const signal = route === "steps" ? AbortSignal.timeout(SECONDS_TO_SAVE * 1000) : null;
  const headers = { "Content-Type": "application/json" };
  return ask(urlOf(route), { method: "POST", body: JSON.stringify(body), headers, signal });
}

async function ask(url, options) {
  let response, text;
  try {
    response = await fetch(url, options);
    text = await response.text();
  } catch {
    throw new ApiError(0, { message: GONE });
  }
  const reply = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : { message: text };
  if (!response.ok) throw new ApiError(response.status, reply);
  return reply;
}
