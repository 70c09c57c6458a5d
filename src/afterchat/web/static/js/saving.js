// What a save of a long text comes back with. The person may have typed on meanwhile, so the form is changed in place.
import { noteCaret } from "./caret.js";
import { keep, nameOf, showConflict, valuesOf } from "./drafts.js";
import { refreshSoon } from "./live.js";
import { $, $$, emit, on, toast } from "./page.js";

export const hasTypedOn = (form, request) => JSON.stringify(valuesOf(form)) !== JSON.stringify(request.values);

function fill(form, values) {
  for (const [name, value] of Object.entries(values)) {
    const field = form.elements[name];
    if (field.value === String(value)) continue;
    const putCaretBack = noteCaret(field);
    field.value = value;
    putCaretBack();
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

export function takeConflict(form, { conflict, fields }) {
  showConflict(form, conflict);
  fill(form, fields);
  form.dataset.typed = "";
  keep(form);
  $("#conflict").scrollIntoView({ block: "start" });
  emit("rebased");
}

// The form becomes the one that edits what was saved, and is left only if nothing more has been typed in it.
export function takeSaved(form, request, answer) {
  const hadTypedOn = hasTypedOn(form, request);
  $("#conflict", form)?.remove();
  form.dataset.unsaved = "";
  fill(form, answer.fields);
  emit("sent", form);
  form.setAttribute("action", answer.action);
  form.dataset.draft = answer.draft;
  const bases = Object.fromEntries($$("[data-base]", form).map((field) => [field.name, field.value]));
  form.lastSave = { ...answer, values: { ...request.values, ...bases } };
  if (hadTypedOn) keep(form);
  $("#onward").href = answer.go;
  $("#onward").click();
}

function stay(form) {
  const { saved, action, values } = form.lastSave;
  const isTypedOn = hasTypedOn(form, form.lastSave);
  const now = valuesOf(form);
  for (const field of $$("[data-at-first] :is(input, select)", form)) {
    const name = nameOf(field);
    if (name === "project" || now[name] === values[name]) field.closest("label").remove();
  }
  history.replaceState(history.state, "", action);
  if (isTypedOn) keep(form);
  toast(isTypedOn ? `${saved} is saved. What you have typed since is not: save again.` : `${saved} is saved.`);
  emit("rebased");
  refreshSoon();
}

on("htmx:after:request", "#onward", (event) => {
  const form = $("#write");
  if (!hasTypedOn(form, form.lastSave) && event.detail.ctx.response.status < 400) return;
  event.preventDefault();
  stay(form);
});
on("htmx:error", "#onward", () => stay($("#write")));
