// Drafts that are in no form here: their form has gone, or another tab has typed them.
// Each is shown on the page where it was typed, and all of them on Today.
import { DRAFTED, allDrafts, forget, formFor, keyOf, takeOver } from "./drafts.js";
import { $, $$, on } from "./page.js";

const belongsHere = ({ address }) => location.pathname === "/" || address.split("?")[0] === location.pathname;

function fieldFor(label, text) {
  const field = Object.assign(document.createElement("label"), { className: "field", textContent: label });
  field.append(Object.assign(document.createElement("textarea"), { value: text, rows: 1, readOnly: true, dir: "auto" }));
  return field;
}

const stateOf = (key, draft) => JSON.stringify([key, draft, Boolean(formFor(key))]);

function slipFor(key, draft) {
  const { values, labels, address, title } = draft;
  const slip = $("#unsaved-slip").content.firstElementChild.cloneNode(true);
  slip.dataset.draftKey = key;
  slip.state = stateOf(key, draft);
  if (!formFor(key)) $("[data-takes-over]", slip).remove();
  Object.assign($("a", slip), { href: address, textContent: title });
  $("[data-texts]", slip).append(...Object.entries(labels).map(([name, label]) => fieldFor(label, values[name])));
  $("[data-copy]", slip).dataset.copy = Object.keys(labels).map((name) => values[name]).join("\n\n");
  return slip;
}

document.addEventListener("drafts", () => {
  const inForms = $$(DRAFTED).map(keyOf);
  const drafts = allDrafts().filter(([key, draft]) => !inForms.includes(key) && belongsHere(draft));
  // A slip that is there stays, and so does what is selected in it.
  const slips = new Map($$("#unsaved > .slip").map((slip) => [slip.state, slip]));
  for (const [key, draft] of drafts) if (!slips.delete(stateOf(key, draft))) $("#unsaved").append(slipFor(key, draft));
  for (const slip of slips.values()) slip.remove();
});

on("click", "[data-takes-over]", (_, button) => takeOver(button.closest(".slip").dataset.draftKey));
on("click", "[data-forgets]", (_, button) => {
  forget(button.closest(".slip").dataset.draftKey);
  $("#main").focus({ preventScroll: true });
});
