// Sending forms. A refusal is shown in the form, which stays as it was typed.
import { refreshSoon } from "./live.js";
import { $, $$, UNREACHABLE, answerOf, choiceIn, emit, on, plain, post, toast } from "./page.js";

const KEYED_MS = 900;

const isTyped = (field) => {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
  return field.matches("textarea, input:not([type=hidden])") && field.value !== field.defaultValue;
};

// A live update leaves a form alone while it has this mark.
on("input", "form", (_, form) => form.toggleAttribute("data-typed", [...form.elements].some(isTyped) || "unsaved" in form.dataset));

// An arrow key changes a closed list at once, and passes through choices that are not meant.
on("keydown", "form[data-auto] select", (event, { form }) => (form.isKeyed = event.key.startsWith("Arrow")));
on("change", "form[data-auto]", (event, form) => {
  clearTimeout(form.timer);
  if (!event.target.matches("[data-not-auto]")) form.timer = setTimeout(() => form.requestSubmit(), form.isKeyed ? KEYED_MS : 0);
  form.isKeyed = false;
});

on("htmx:config:request", "form", (event, form) => {
  const { method, body } = event.detail.ctx.request;
  if (method === "GET") return [...body].forEach(([name, value]) => value || body.delete(name));
  if (form.matches(".htmx-request:not([data-auto], [data-rapid])")) return event.preventDefault();
  body.set("csrfmiddlewaretoken", $("#app")?.dataset.csrf ?? body.get("csrfmiddlewaretoken"));
  $(".error[data-ours]", form)?.remove();
  // The next one can be typed at once. This one comes back if it fails.
  if (form.matches("[data-rapid]")) retype(form.elements.title, "");
});

function retype(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

on("htmx:after:request", "form", (event, form) => {
  const { ctx } = event.detail;
  if (ctx.response.headers.get("Content-Type")?.includes("json")) {
    event.preventDefault();
    settle(form, ctx.request, { ...plain(JSON.parse(ctx.text)), isOutdated: ctx.response.status === 409 });
  } else if (ctx.response.status < 300 && !ctx.hx.redirect) emit("sent", form);
});

document.addEventListener("htmx:error", ({ target, detail }) => {
  if (detail.error?.name === "AbortError") return;
  if (target.matches?.("form[method=post]")) complain(target, detail.ctx.request.body, UNREACHABLE);
  else toast("The server did not answer.", true);
});

async function settle(form, { action, body }, first) {
  const answer = await withReason(action, body, first);
  if (answer.isOutdated && form.closest(".slip")) {
    // The slip is brought up to date. What was typed in it stays.
    delete form.dataset.typed;
    toast(answer.error, true);
    return refreshSoon();
  }
  if (answer.error && !form.matches("[data-auto]")) return complain(form, body, answer.error);
  if (answer.error || answer.said) toast(answer.error ?? answer.said.join(" "), Boolean(answer.error));
  if (!form.matches("[data-rapid]")) clear(form, body, Boolean(answer.said));
  refreshSoon();
}

// What was typed while it was on its way stays.
function clear(form, sent, isSaved) {
  const later = $$("textarea", form).map((field) => [field, field.value.replace(sent.get(field.name), "")]);
  // A list that was chosen from keeps showing the choice, until the page comes back with it.
  if (!isSaved || !form.matches("[data-auto]")) form.reset();
  delete form.dataset.typed;
  emit("sent", form);
  for (const [field, rest] of later) if (rest.trim()) retype(field, rest);
}

export async function withReason(path, values, answer) {
  if (!answer.needs_reason) return answer;
  const dialog = $("#reason");
  $("[data-why]", dialog).textContent = answer.error;
  $("form", dialog).reset();
  if (!(await choiceIn(dialog))) return {};
  return answerOf(post(path, [...new URLSearchParams(values), ["reason", $("input", dialog).value]]));
}

function complain(form, sent, message) {
  if (form.matches("[data-rapid]")) retype(form.elements.title, `${sent.get("title")} ${form.elements.title.value}`.trim());
  if (![...form.elements].some(isTyped) && !("unsaved" in form.dataset)) return toast(message, true);
  const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: message });
  line.dataset.ours = form.dataset.typed = "";
  form.append(line);
  line.scrollIntoView({ block: "nearest" });
}
