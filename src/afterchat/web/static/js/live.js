// Keeps the open page current. It waits at the server for a change, fetches the page again, and morphs it into place.
import { $, $$, emit } from "./page.js";

// A command that prints without pause would otherwise have the page fetched without pause.
const REST_MS = 250;
const RETRY_MS = 1500;
const STEADY_MS = 800;
const steadyAt = new WeakMap();
const holds = new Set();
let version = 0;
let waiting = null;
let isOwed = false;

// While a card is dragged or its move is on the way, the page stays as it is.
export function hold(reason) {
  holds.add(reason);
  version++;
}

export function release(reason) {
  if (holds.delete(reason)) waiting?.abort();
}

export function refreshSoon() {
  isOwed = true;
  version++;
  waiting?.abort();
}

const question = () => {
  const { mark, activity } = $("#app")?.dataset ?? {};
  return mark ? `/live?after=${mark}${activity === undefined ? "" : "&activity"}` : null;
};

const pause = (ms, signal) =>
  new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal?.addEventListener("abort", resolve);
  });

async function fetched(address, signal) {
  // Followed to the sign-in page, this address would be remembered as the one to come back to.
  const response = await fetch(address, { signal, redirect: "manual", headers: { Accept: "text/html", "Afterchat-Refresh": "true" } });
  if (response.type === "opaqueredirect") throw new Error("You are signed out. Reload the page to sign in.");
  if (response.status === 500) throw new Error("This page cannot be brought up to date. The server's log says why.");
  if (!response.ok) throw new Error(response.status < 429 ? "This page is no longer open to you." : "");
  return response.text();
}

async function refresh() {
  const [app, asked] = [$("#app"), version];
  const text = await fetched(location.href);
  // An answer from before a change of the reader's own would undo it for a moment.
  if (app !== $("#app") || asked !== version) return;
  isOwed = false;
  const focused = document.activeElement;
  const nearby = rowsNear(focused);
  const places = new Map($$(".slip").map((slip) => [slip, topOf(slip)]));
  await htmx.swap({ text, target: app, swap: "outerMorph", select: "#app", sourceElement: app });
  for (const form of $$("form[data-auto]:not([data-typed])")) {
    if ($$("option", form).some((option) => option.defaultSelected && !option.selected)) form.reset();
  }
  if (document.activeElement === document.body) {
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  }
  for (const slip of $$(".slip")) steady(slip, places.get(slip) !== topOf(slip));
  if (document.activeElement === document.body && focused.closest(".slip")) $(".slip [data-row]")?.focus({ preventScroll: true });
  if (document.activeElement === document.body) nearby.map((id) => document.getElementById(id)).find(Boolean)?.focus({ preventScroll: true });
  emit("refreshed");
}

// The ids of the rows from which the keys go on if the focused one leaves the page: those below it, then those above.
function rowsNear(focused) {
  const item = focused.closest("li:has([data-row][id])");
  if (!item) return [];
  const ids = $$("#main [data-row][id]").map(({ id }) => id);
  const at = ids.indexOf($("[data-row][id]", item).id);
  return [...ids.slice(at), ...ids.slice(0, at).reverse()];
}

const topOf = (slip) => Math.round(slip.getBoundingClientRect().top);

// A slip that slides under the pointer must not take a click that was meant for another.
function steady(slip, hasMoved) {
  if (hasMoved) steadyAt.set(slip, performance.now() + STEADY_MS);
  const left = (steadyAt.get(slip) ?? 0) - performance.now();
  for (const button of $$("[data-not-by-key]", slip)) button.disabled = left > 0;
  if (left > 0) setTimeout(() => steady(slip, false), left);
}

document.addEventListener("htmx:before:swap", ({ detail: { ctx, tasks } }) => {
  if (ctx.swap !== "outerMorph") return;
  const { fragment } = tasks[0];
  // htmx would move the cursor there, also in a form that the morph leaves alone.
  for (const field of [...$$("[autofocus]", fragment), ...$$("#app [autofocus]")]) field.removeAttribute("autofocus");
  for (const kept of $$("[data-kept]")) delete kept.dataset.kept;
  // Its draft brings back what was typed.
  for (const form of $$("form[data-outdated]").filter(({ id }) => fragment.getElementById(id))) delete form.dataset.typed;
  // What somebody else has settled stays on the page while the reader has typed in it.
  for (const form of $$("#app form[data-typed][id]").filter(({ id }) => !fragment.getElementById(id))) {
    const item = form.closest("[data-item]") ?? form;
    item.dataset.kept = "";
    if (fragment.getElementById(item.id)) continue;
    const parent = fragment.getElementById(item.parentElement.closest("[id]").id) ?? fragment.getElementById("main");
    const stand = item.cloneNode();
    const next = item.nextElementSibling?.id && fragment.getElementById(item.nextElementSibling.id);
    if (next) next.before(stand);
    else parent.append(stand);
  }
});

function tell(fault) {
  const notice = $("#offline");
  if (!notice) return;
  notice.hidden = fault === null;
  notice.textContent = fault || "The server is out of reach. Trying again…";
}

async function keepCurrent() {
  for (;;) {
    const { signal } = (waiting = Object.assign(new AbortController(), { question: question() }));
    try {
      // A hidden tab holds no connection, since a browser has only six for each server.
      if (!question() || document.hidden || holds.size) await pause(60_000, signal);
      else {
        // It also answers when its time is up, which keeps "5 min ago" true and shows a claim that has lapsed.
        if (!isOwed) await fetched(question(), signal);
        if (holds.size) continue;
        await refresh();
        tell(null);
        await pause(REST_MS, signal);
      }
    } catch (error) {
      if (signal.aborted) continue;
      tell(error.name === "Error" ? error.message : "");
      await pause(error.name === "Error" && error.message ? 10 * RETRY_MS : RETRY_MS, signal);
      isOwed = true;
    }
  }
}

document.addEventListener("page", () => {
  holds.clear();
  if (waiting && waiting.question !== question()) waiting.abort();
});
document.addEventListener("visibilitychange", refreshSoon);
keepCurrent();
