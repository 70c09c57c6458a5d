// Sending forms. A refusal is shown in the form, which stays as it was typed.
import { keep, restore, textFieldsOf, valuesOf } from "./drafts.js";
import { refreshSoon } from "./live.js";
import { $, UNREACHABLE, answerOf, buttonFor, choiceIn, emit, on, plain, post, toast } from "./page.js";
import { hasTypedOn, takeConflict, takeSaved } from "./saving.js";

const isTyped = (field) => {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
  return field.matches("textarea, input:not([type=hidden])") && field.value !== field.defaultValue;
};

// A live update leaves a form alone while it has this mark.
on("input", "form", (_, form) => {
  form.toggleAttribute("data-typed", [...form.elements].some(isTyped) || "unsaved" in form.dataset);
  keep(form);
});

on("htmx:config:request", "form", (event, form) => {
  const { request } = event.detail.ctx;
  const { method, body } = request;
  if (method === "GET") return [...body].forEach(([name, value]) => value || body.delete(name));
  if (form.matches(".htmx-request:not([data-auto], [data-rapid])")) return event.preventDefault();
  body.set("csrfmiddlewaretoken", $("#app")?.dataset.csrf ?? body.get("csrfmiddlewaretoken"));
  Object.assign(request, { values: valuesOf(form), flags: form.flags ?? [] });
  for (const name of request.flags) body.set(name, "yes");
  $(".error[data-ours]", form)?.remove();
  // The next one can be typed at once. This one comes back if it fails.
  if (form.matches("[data-rapid]")) retype(form.elements.title, "");
});

// As it is now, by the same button, and with one more field.
function sendAgain(form, { submitter, flags }, flag) {
  form.flags = [...flags, flag];
  form.requestSubmit(submitter?.form === form ? submitter : null);
  form.flags = [];
}

function retype(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

// By the request's source, since the events of a form that has left the page go to the document.
const postedForm = ({ ctx }) => (ctx?.sourceElement?.matches("form[method=post]") ? ctx.sourceElement : null);

document.addEventListener("htmx:after:request", (event) => {
  const form = postedForm(event.detail);
  if (!form) return;
  const { request, response, text, hx } = event.detail.ctx;
  if (response.headers.get("Content-Type")?.includes("json")) {
    event.preventDefault();
    settle(form, request, { ...plain(JSON.parse(text)), isOutdated: response.status === 409 });
  } else if (response.status >= 400) {
    // Such as a proxy's page while the server restarts, which must not take the form's place.
    event.preventDefault();
    complain(form, request, { error: UNREACHABLE });
  } else if (hx.redirect) takeBack(form, request);
  else if (!hasTypedOn(form, request)) emit("sent", form);
});

document.addEventListener("htmx:error", ({ detail }) => {
  if (postedForm(detail)) complain(postedForm(detail), detail.ctx.request, { error: UNREACHABLE });
  else if (detail.error?.name !== "AbortError") toast("The server did not answer.", true);
});

async function settle(form, request, first) {
  if (!form.isConnected) return settleElsewhere(form, request, first);
  if (first.saved) return takeSaved(form, request, first);
  if (first.conflict && !hasTypedOn(form, request)) return takeConflict(form, first);
  // That merge lacks what was typed since. htmx is done with this request by the next task.
  if (first.conflict) return setTimeout(() => sendAgain(form, request, "merge_only"));
  const answer = await withReason(request.action, request.body, first);
  if (answer.isOutdated && form.closest(".slip")) {
    // The slip is brought up to date. What was typed in it stays.
    form.dataset.outdated = "";
    toast(answer.error, true);
    return refreshSoon();
  }
  if (answer.error && !form.matches("[data-auto]")) return complain(form, request, answer);
  if (answer.error || answer.said) toast(answer.error ?? answer.said.join(" "), Boolean(answer.error));
  if (!form.matches("[data-rapid]")) clear(form, request, Boolean(answer.said));
  refreshSoon();
}

// The reader has gone to another page meanwhile.
function settleElsewhere(form, request, { error, conflict, said, saved }) {
  if (error || conflict) return complain(form, request, { error: error ?? "Somebody else has changed it too." });
  if (!hasTypedOn(form, request)) emit("sent", form);
  toast(saved ? `${saved} is saved.` : said.join(" "));
}

// What was typed while it was on its way stays.
function clear(form, { values }, isSaved) {
  const later = textFieldsOf(form).map((field) => {
    const sent = values[field.name] ?? "";
    return [field, field.value.startsWith(sent) ? field.value.slice(sent.length) : field.value];
  });
  // A list that was chosen from keeps showing the choice, until the page comes back with it.
  if (!isSaved || !form.matches("[data-auto]")) form.reset();
  delete form.dataset.typed;
  emit("sent", form);
  for (const [field, rest] of later) if (rest.trim()) retype(field, rest);
}

// The reason is a draft like any other. Only Cancel discards it: Escape and a click outside the dialog do not.
export async function withReason(path, values, first) {
  if (!first.needs_reason) return first;
  const form = $("#reason-form");
  form.reset();
  form.dataset.draft = path;
  restore(form);
  const answer = await askForReason(path, values, first);
  if (answer) emit("sent", form);
  delete form.dataset.draft;
  emit("drafts");
  return answer ?? {};
}

// If the reason is refused, the dialog opens again with it.
async function askForReason(path, values, answer) {
  const dialog = $("#reason");
  const overrule = $("[value=overrule]", dialog);
  while (answer.error) {
    $("[data-why]", dialog).textContent = answer.error;
    Object.assign(overrule, { hidden: !answer.offer, textContent: answer.offer?.label ?? "" });
    const choice = await choiceIn(dialog);
    if (!choice) return null;
    if (choice === "cancel") return {};
    const body = new URLSearchParams(values);
    body.set("reason", $("input", dialog).value);
    if (choice === "overrule") body.set(answer.offer.name, "yes");
    answer = await answerOf(post(path, body));
  }
  return answer;
}

function takeBack(form, { values }) {
  if (!form.matches("[data-rapid]")) return;
  retype(form.elements.title, `${values.title} ${form.elements.title.value}`.trim());
  // Off the page, its events reach nobody.
  form.dataset.typed = "";
  keep(form);
}

function complain(form, request, { error, offer }) {
  takeBack(form, request);
  if (!form.isConnected) return toast(`${error} Today lists what you typed and did not save.`, true);
  if (![...form.elements].some(isTyped) && !("unsaved" in form.dataset) && !offer) return toast(error, true);
  const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: error });
  line.dataset.ours = form.dataset.typed = "";
  if (offer) {
    line.append(buttonFor(offer.label, () => sendAgain(form, request, offer.name)));
    // It answers for the text that was refused, and not for what is typed later.
    form.addEventListener("input", () => $("button", line)?.remove(), { once: true });
  }
  form.append(line);
  line.scrollIntoView({ block: "nearest" });
}
