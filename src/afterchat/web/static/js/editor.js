// The preview beside a Markdown field, and the word that somebody else has changed the record meanwhile.
import { noteCaret } from "./caret.js";
import { $, $$, on, post } from "./page.js";

const PAUSE_MS = 150;
const timers = new WeakMap();

on("input", "textarea[data-preview]", (_, field) => {
  clearTimeout(timers.get(field));
  timers.set(field, setTimeout(() => preview(field).catch(() => {}), PAUSE_MS));
});

async function preview(field) {
  const text = field.value;
  const response = await post("/preview", { text });
  const html = await response.text();
  // The server has made it of the user's text, and escaped that.
  if (response.ok && !response.headers.has("HX-Redirect") && field.isConnected && text === field.value) document.getElementById(field.dataset.preview).innerHTML = html;
}

function compare() {
  const notice = $("#meanwhile");
  if (notice) notice.hidden = $$(".writing [data-base]").some(({ value }) => Number(value) >= Number(notice.dataset.revision));
}

// A form in which nothing is typed yet takes others' changes as they come.
let carets = [];
document.addEventListener("htmx:before:swap", () => (carets = $$(".writing :is(textarea, [name=title])").map(noteCaret)));
document.addEventListener("refreshed", () => carets.splice(0).forEach((putBack) => putBack()));

document.addEventListener("page", () => {
  const title = $(".writing [name=title]");
  title?.setSelectionRange(title.value.length, title.value.length);
});

document.addEventListener("refreshed", compare);
document.addEventListener("rebased", compare);
document.addEventListener("page", compare);
