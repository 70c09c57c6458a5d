// Sending forms. A refusal is shown in the form, which stays as it was typed.
import { refreshSoon } from "./live.js";
import { $, $$, UNREACHABLE, answerOf, choiceIn, emit, on, plain, post, toast } from "./page.js";

const isTyped = (field) => {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
  return field.matches("textarea, input:not([type=hidden])") && field.value !== field.defaultValue;
};

// A live update leaves a form alone while it has this mark.
on("input", "form", (_, form) => form.toggleAttribute("data-typed", [...form.elements].some(isTyped) || "unsaved" in form.dataset));

on("change", "form[data-auto]", (event, form) => {
  if (!event.target.matches("[data-not-auto]")) form.requestSubmit();
});

on("htmx:config:request", "form", ({ detail: { ctx } }, form) => {
  const { method, body } = ctx.request;
  if (method === "GET") [...body].forEach(([name, value]) => value || body.delete(name));
  else body.set("csrfmiddlewaretoken", $("#app")?.dataset.csrf ?? body.get("csrfmiddlewaretoken"));
  $(".error[data-ours]", form)?.remove();
});

on("htmx:after:request", "form", (event, form) => {
  const { ctx } = event.detail;
  if (ctx.response.headers.get("Content-Type")?.includes("json")) {
    event.preventDefault();
    settle(form, ctx.request.action, ctx.request.body, plain(JSON.parse(ctx.text)));
  } else if (ctx.response.status < 300 && !ctx.hx.redirect) emit("sent", form);
});

document.addEventListener("htmx:error", ({ target, detail }) => {
  if (detail.error?.name === "AbortError") return;
  if (target.matches?.("form[method=post]")) complain(target, UNREACHABLE);
  else toast("The server did not answer.", true);
});

async function settle(form, path, values, first) {
  const answer = await withReason(path, values, first);
  if (answer.error && !form.matches("[data-auto]")) return complain(form, answer.error);
  if (answer.error || answer.said) toast(answer.error ?? answer.said.join(" "), Boolean(answer.error));
  // A list that was chosen from keeps showing the choice, until the page comes back with it.
  if (!answer.said || !form.matches("[data-auto]")) {
    const project = $("select[name=project]", form)?.value;
    form.reset();
    if (project) form.elements.project.value = project;
  }
  delete form.dataset.typed;
  emit("sent", form);
  refreshSoon();
}

export async function withReason(path, values, answer) {
  if (!answer.needs_reason) return answer;
  const dialog = $("#reason");
  $("[data-why]", dialog).textContent = answer.error;
  $("form", dialog).reset();
  if (!(await choiceIn(dialog))) return {};
  return answerOf(post(path, [...new URLSearchParams(values), ["reason", $("input", dialog).value]]));
}

function complain(form, message) {
  if (!$$("textarea, input:not([type=hidden])", form).length) return toast(message, true);
  const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: message });
  line.dataset.ours = form.dataset.typed = "";
  form.append(line);
  line.scrollIntoView({ block: "nearest" });
}
