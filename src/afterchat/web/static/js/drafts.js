// What is typed into a form with data-draft survives a reload, a wrong click and a new sign-in, as long as the tab does.
import { $$, on, toast } from "./page.js";

const keyOf = (form) => `draft:${form.id}:${form.matches("[action$='/new']") ? new URLSearchParams(location.search).get("project") : ""}`;
// A hidden revision belongs to the draft: without it, saving would overwrite what others have written since.
const fieldsOf = (form) =>
  $$("textarea, select, input:not([type=hidden])", form).concat(form.matches(".writing") ? $$("[name=if_revision]", form) : []);
const nameOf = (field) => (field.type === "checkbox" ? `${field.name}:${field.value}` : field.name);

function keep(form) {
  if (!("typed" in form.dataset)) return sessionStorage.removeItem(keyOf(form));
  const values = fieldsOf(form).map((field) => [nameOf(field), field.type === "checkbox" ? field.checked : field.value]);
  // A conflict that was shown and not settled is shown again.
  if (form.dataset.unsaved) values.push(["if_revision", form.dataset.unsaved]);
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify(Object.fromEntries(values)));
  } catch {
    sessionStorage.removeItem(keyOf(form)); // It is over the browser's quota, and an older draft would mislead.
  }
}

function restore(form) {
  const values = JSON.parse(sessionStorage.getItem(keyOf(form)));
  if (!values) return;
  const fields = fieldsOf(form).filter((field) => nameOf(field) in values);
  for (const field of fields) field[field.type === "checkbox" ? "checked" : "value"] = values[nameOf(field)];
  for (const field of fields) field.dispatchEvent(new Event("input", { bubbles: true }));
  if (form.matches(".writing[data-typed]")) toast("What you had typed is back. It is not saved yet.");
}

on("input", "form[data-draft]", (_, form) => keep(form));
on("click", "[data-discards]", (_, link) => sessionStorage.removeItem(keyOf(link.closest("form"))));
on("submit", "[data-signs-out]", () => sessionStorage.clear());
document.addEventListener("sent", ({ detail: form }) => sessionStorage.removeItem(keyOf(form)));
document.addEventListener("page", () => $$("form[data-draft]").forEach((form) => ("typed" in form.dataset ? keep : restore)(form)));
