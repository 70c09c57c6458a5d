// What is typed into a form is kept in the browser until it is saved or discarded. Each tab has its own draft of a form.
// data-draft tells apart the forms that share an id.
import { $, $$, emit, on, toast } from "./page.js";
import { TAB } from "./tab.js";

// Any form with a field for text, so that a new one cannot be forgotten. A password or a secret is never kept.
export const DRAFTED = "form[data-draft], #app form[id][method=post]:has(textarea, input:not([type])):not(#again, :has([type=password]))";
const UNSAVED = "You have typed text that is not saved.";
// The forms whose drafts were over the browser's quota.
const tooLarge = new WeakSet();
// The page on which each form was typed in.
const places = new WeakMap();

// Whoever signs in next in this browser is not shown another person's drafts.
const prefix = () => `draft/${$("#app").dataset.person}/`;
const startOf = (form) => `${prefix()}${form.id}/${form.dataset.draft ?? ""}/`;
export const keyOf = (form) => startOf(form) + TAB;
export const formFor = (key) => $$(DRAFTED).find((form) => key.startsWith(startOf(form)) && !form.closest("dialog"));
// A field with data-base says what the text was edited from. Without it, saving would overwrite what others wrote since.
const fieldsOf = (form) => $$("textarea:not(.secret), select, input:not([type=hidden]), [data-base]", form);
export const nameOf = (field) => (field.type === "checkbox" ? `${field.name}:${field.value}` : field.name);
const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);
export const valuesOf = (form) => Object.fromEntries(fieldsOf(form).map((field) => [nameOf(field), valueOf(field)]));
export const textFieldsOf = (form) => fieldsOf(form).filter(({ type }) => type === "textarea" || type === "text");

function labelOf(field) {
  const label = field.closest("label");
  return field.ariaLabel ?? (label ? ($("span", label) ?? label).firstChild.textContent.trim() : field.name);
}

const read = (key) => JSON.parse(localStorage.getItem(key) ?? sessionStorage.getItem(key));
// Those that have text.
export const allDrafts = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix())).sort().map((key) => [key, read(key)]);

// Ticks and choices alone are kept only as long as the tab, since no page would offer to discard them.
function write(key, draft) {
  const [storage, other] = Object.keys(draft.labels).length ? [localStorage, sessionStorage] : [sessionStorage, localStorage];
  storage.setItem(key, JSON.stringify(draft));
  other.removeItem(key);
}

function remove(key) {
  localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}

export function forget(key) {
  remove(key);
  emit("drafts");
}

export function keep(form) {
  if (form.isConnected && !form.matches(DRAFTED)) return;
  tooLarge.delete(form);
  if (!("typed" in form.dataset)) return remove(keyOf(form));
  const written = textFieldsOf(form).filter((field) => field.value.trim() && field.value !== field.defaultValue);
  if (form.isConnected) places.set(form, { address: location.pathname + location.search, title: document.title.replace(/ · Afterchat$/, "") });
  const draft = {
    values: valuesOf(form),
    labels: Object.fromEntries(written.map((field) => [field.name, labelOf(field)])),
    conflict: $("#conflict", form)?.outerHTML,
    ...places.get(form),
  };
  try {
    write(keyOf(form), draft);
  } catch {
    tooLarge.add(form);
  }
}

export function restore(form) {
  const draft = read(keyOf(form));
  if (!draft) return;
  const fields = fieldsOf(form).filter((field) => nameOf(field) in draft.values);
  for (const field of fields) {
    const value = draft.values[nameOf(field)];
    // A choice that is no longer offered would leave its list blank.
    const isOffered = !field.options || [...field.options].some((option) => option.value === value);
    if (isOffered && valueOf(field) !== value) field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
  // A text whose field this form lacks becomes a draft of its own, with no form.
  const homeless = Object.entries(draft.labels).filter(([name]) => !form.elements[name]);
  if (homeless.length) {
    const values = Object.fromEntries(homeless.map(([name]) => [name, draft.values[name]]));
    write(`${prefix()}${Date.now()}/${keyOf(form)}`, { ...draft, values, labels: Object.fromEntries(homeless) });
  }
  if (draft.conflict) showConflict(form, draft.conflict);
  for (const field of fields) field.dispatchEvent(new Event("input", { bubbles: true }));
  if (form.matches(".writing[data-typed]")) toast("What you had typed is back. It is not saved yet.");
}

// Brings another tab's draft into its form here. What this tab had typed there takes that draft's place.
export function takeOver(key) {
  const form = formFor(key);
  const [theirs, ours] = [read(key), read(keyOf(form))];
  write(keyOf(form), theirs);
  if (ours) write(key, ours);
  else remove(key);
  $("#conflict", form)?.remove();
  restore(form);
  emit("drafts");
  emit("rebased");
  form.closest("details")?.setAttribute("open", "");
  form.elements[Object.keys(theirs.labels)[0]]?.focus();
}

// The server has made the HTML, and escaped the texts in it.
export function showConflict(form, html) {
  $("#conflict", form)?.remove();
  form.insertAdjacentHTML("afterbegin", html);
  form.dataset.unsaved = "";
}

function restoreAll() {
  for (const form of $$(DRAFTED)) if (!("typed" in form.dataset)) restore(form);
  emit("drafts");
}

on("click", "[data-discards]", (_, link) => forget(keyOf(link.closest("form"))));
document.addEventListener("sent", ({ detail: form }) => {
  tooLarge.delete(form);
  forget(keyOf(form));
});
document.addEventListener("page", restoreAll);
document.addEventListener("refreshed", restoreAll);
addEventListener("storage", () => emit("drafts"));

on("submit", "[data-signs-out]", (event) => {
  if (allDrafts().length && !confirm(`${UNSAVED} Today lists it. Sign out, and discard it?`)) return event.preventDefault();
  for (const [key] of allDrafts()) remove(key);
  sessionStorage.clear();
});

const isOnlyInThePage = () => $$(DRAFTED).some((form) => tooLarge.has(form));
addEventListener("beforeunload", (event) => isOnlyInThePage() && event.preventDefault());
on("htmx:config:request", "a:not([data-discards], #onward), #project-form, [role=search]", (event, source) => {
  if (event.target === source && isOnlyInThePage() && !confirm(`${UNSAVED} Leave the page, and discard it?`)) event.preventDefault();
});
