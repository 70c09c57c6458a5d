// An element with data-key is clicked, or focused if it takes text, by that key. "gb" means g and then b.
import { $, $$ } from "./page.js";

const SEQUENCE_MS = 1500;
let leadAt = -Infinity;

// A dialog that has closed keeps the focus until the next frame.
export const isTyping = ({ target }) =>
  Boolean(target.closest?.("input:not([type=checkbox]), textarea, select, dialog") && !target.closest("dialog:not([open])"));

function step(by) {
  const rows = $$("#main [data-row]");
  const here = document.activeElement.closest("li, [data-item]");
  const at = rows.findIndex((row) => row === document.activeElement || here?.contains(row));
  rows[Math.min(Math.max(at + by, 0), rows.length - 1)]?.focus();
}

function send(form) {
  // Where the buttons mean opposite things, no key chooses between them.
  const button = form && $("button:not([type=button])", form);
  if (button && !button.matches("[data-not-by-key]")) form.requestSubmit(button);
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.defaultPrevented) return;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  let key = event.key;
  if (isCommand && key === "Enter") {
    if (event.target.form) event.preventDefault();
    return send(event.target.form);
  }
  if (isCommand && key === "k") key = "/";
  else if (isTyping(event)) return key === "Escape" && !$("dialog[open]") && event.target.blur();
  else if (isCommand || (event.altKey && !event.ctrlKey) || key?.length !== 1) return;

  // While a form's page is on its way, keys are meant as text.
  if ($("a.htmx-request:is([data-key=e], [data-key=c], [data-key=n])")) return;

  if (event.timeStamp - leadAt < SEQUENCE_MS) key = `g${key}`;
  leadAt = key === "g" ? event.timeStamp : -Infinity;
  const element = $(`[data-key="${CSS.escape(key)}"]`);
  if (element) element[element.matches("input, textarea") ? "focus" : "click"]();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});
