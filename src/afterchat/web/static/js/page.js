// What the other modules share: finding things, listening, talking to the server, and telling the reader.
export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const emit = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
export const UNREACHABLE = "The server did not answer, so this may not have been saved. What you typed is still here.";

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const found = event.target.closest?.(selector);
    if (found) handle(event, found);
  });
}

export function post(path, values) {
  const body = new URLSearchParams(values);
  body.set("csrfmiddlewaretoken", $("#app").dataset.csrf);
  return fetch(path, { method: "POST", body, headers: { "HX-Request": "true", "HX-Current-URL": location.href } });
}

export async function answerOf(request) {
  try {
    const response = await request;
    if (response.headers.has("HX-Redirect")) return { error: "You are signed out. Reload the page to sign in." };
    return plain(await response.json());
  } catch {
    return { error: UNREACHABLE };
  }
}

// The guard and the API wrap a message in an object.
export const plain = (answer) => ({ ...answer, code: answer.error?.code, error: answer.error?.message ?? answer.error });

export function toast(text, isBad = false) {
  const line = Object.assign(document.createElement("p"), { textContent: text, className: isBad ? "bad" : "" });
  $("#toasts")?.append(line);
  for (const old of $$("#toasts p").slice(0, -3)) old.remove();
  fade(line);
}

export function buttonFor(words, handle) {
  return Object.assign(document.createElement("button"), { type: "button", textContent: words, onclick: handle });
}

const fade = (line) => setTimeout(() => line.remove(), 3500 + 50 * line.textContent.length);

let shown;
// Coming back to a list, the keys go on from the row that was opened.
const rowAt = new Map();
on("focusin", "[data-row][id]", (_, row) => rowAt.set(location.href, row.id));
on("click", "[data-back]", () => (history.length > 1 ? history.back() : location.assign("/")));

// "page" is emitted once for each page that is opened, and "refreshed" when one is brought up to date.
export function announcePage() {
  if (shown === $("#toasts")) return;
  const isFirst = shown === undefined;
  shown = $("#toasts");
  $$("#toasts p").forEach(fade);
  emit("page");
  const row = document.getElementById(rowAt.get(location.href));
  if (!isFirst && document.activeElement === document.body) (row ?? $("#main"))?.focus({ preventScroll: true });
  emit("landing");
}

document.addEventListener("htmx:after:swap", announcePage);

on("click", "[data-opens]", (_, button) => {
  const dialog = document.getElementById(button.dataset.opens);
  dialog.showModal();
  $("input", dialog)?.select();
});
on("click", "dialog", (event, dialog) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const isOutside = event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
  if (event.target === dialog && isOutside) dialog.close("");
});

export function choiceIn(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
