// Forms that send themselves when a choice is made. Keys pass through choices that are not meant: "dr" is Done and then Dropped.
// So a list that saves waits for Enter or its Save button after a key, and a filter waits until the keys rest.
import { refreshSoon } from "./live.js";
import { $, on } from "./page.js";

const KEYED_MS = 900;
// Escape closes an open list, and yet the browser takes the choice that the arrows had reached. Only its keyup tells.
const ESCAPE_MS = 250;

const saves = (form) => form.matches("[method=post]");

function send(form) {
  clearTimeout(form.timer);
  if (form.isConnected) form.requestSubmit();
}

function takeBack(form) {
  clearTimeout(form.timer);
  form.reset();
  delete form.dataset.typed;
  delete form.dataset.waits;
  refreshSoon();
}

on("pointerdown", "form[data-auto] select", (_, { form }) => (form.isKeyed = false));
on("focusout", "form[data-auto] select", (_, { form }) => (form.isKeyed = false));

on("keydown", "form[data-auto] select", (event, { form }) => {
  form.isKeyed = true;
  if (!("typed" in form.dataset)) return;
  if (event.key === "Enter") {
    event.preventDefault();
    send(form);
  } else if (event.key === "Escape" && saves(form)) {
    event.preventDefault();
    takeBack(form);
  }
});

on("keyup", "form[data-auto] select", (event, { form }) => {
  if (event.key === "Escape" && saves(form) && !form.matches(".htmx-request")) takeBack(form);
});

on("change", "form[data-auto]", (event, form) => {
  clearTimeout(form.timer);
  if (event.target.matches("[data-not-auto]")) return;
  if (!saves(form)) form.timer = setTimeout(() => send(form), form.isKeyed ? KEYED_MS : 0);
  else if (form.isKeyed) form.toggleAttribute("data-waits", "typed" in form.dataset);
  else form.timer = setTimeout(() => send(form), ESCAPE_MS);
});

// Enter, or a click on its button, both changes a field and submits its form. Sent twice, a filter would take two presses of Back.
on("htmx:config:request", "form[data-auto]:not([method=post])", (event, form) => {
  const query = String(new URLSearchParams(new FormData(form)));
  if (form.matches(".htmx-request") && query === form.lastQuery) event.preventDefault();
  form.lastQuery = query;
});

// The question stands outside the form, since a live update leaves a form alone once something is chosen in it.
on("htmx:config:request", "form[id][method=post]", (event, form) => {
  const question = document.getElementById(`before-${form.id}`)?.dataset.careful;
  const isMeant = !question || confirm(question);
  if (!isMeant) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  if (!form.matches("[data-auto]")) return;
  if (form.contains(document.activeElement)) $("select", form).focus();
  delete form.dataset.waits;
  if (!isMeant) takeBack(form);
});
