// Talking to the station, and building elements. Text from users is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.map((child) => child ?? ""));
  return element;
}

export function fillTable(table, headings, rows) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  table.replaceChildren(line("th", headings), ...rows.map((row) => line("td", row)));
}

export function fillSelect(select, names, blank) {
  const chosen = select.value || select.dataset.wanted;
  select.replaceChildren(...(blank ? [new Option(blank, "")] : []), ...names.map((name) => new Option(name)));
  if (names.includes(chosen)) select.value = chosen;
  delete select.dataset.wanted;
}

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""));
export const fields = (form) => Object.fromEntries(new FormData(form));
export const words = (name) => name.replaceAll("_", " ");
export const percent = (share) => (share == null ? "" : `${(100 * share).toFixed(1)}%`);
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** Its `status` is missing when the station could not be reached. */
export class Refusal extends Error {}

export async function api(path, method = "GET", body = undefined) {
  const json = body !== undefined && !(body instanceof Blob);
  const headers = json ? { "content-type": "application/json" } : {};
  const response = await fetch(`api/${path}`, { method, headers, body: json ? JSON.stringify(body) : body }).catch(() => {
    throw new Refusal("The station does not answer. Is it running?");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (response.ok) return answer;
  const faults = Array.isArray(answer.detail) && answer.detail.map((fault) => `${fault.loc.at(-1)}: ${fault.msg}`).join("; ");
  throw Object.assign(new Refusal(faults || answer.detail), { status: response.status });
}

/** The same, but it waits out a full queue or a restart. Only for requests that are safe to repeat. */
export async function patiently(...request) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await api(...request);
    } catch (error) {
      if (error.status !== 429 && (error.status || attempt > 30)) throw error;
      await pause(2);
    }
  }
}

let clearing;
export function complain(error) {
  $("alert").textContent = error.message;
  clearTimeout(clearing);
  clearing = setTimeout(() => ($("alert").textContent = ""), 12000);
}
