// The lists of tasks, which are the board's columns and the list view. They grow in place, and keep new tasks in sight.
// How much is shown stands in the address, so that a live update, a reload and Back show the same.
import { hold, refreshSoon, release } from "./live.js";
import { $, $$, on, toast } from "./page.js";

export const MOST_SHOWN = 1000;
const MORE = 100;
const MOST_LIFTED = 10;

export const listOf = (element) => element.closest("[data-limit]");
export const hasMore = (list) => Boolean($(`[data-more="${list.id}"]`));

function changeAddress(change) {
  const address = new URL(location.href);
  change(address.searchParams);
  history.replaceState(history.state, "", address);
}

// A task that was just "added" or "moved" is lifted to the top of its list, if its own place is out of sight.
export function lift(ref, why) {
  changeAddress((query) => {
    for (const name of ["added", "moved"]) {
      const refs = (query.get(name) ?? "").split(" ").filter((one) => one && one !== ref);
      if (name === why) refs.push(ref);
      if (refs.length) query.set(name, refs.slice(-MOST_LIFTED).join(" "));
      else query.delete(name);
    }
  });
}

export function showAtLeast(list, count) {
  if (count <= Number(list.dataset.shown)) return;
  list.dataset.shown = count;
  changeAddress((query) => query.set(list.dataset.limit, count));
}

// Only adds tasks, so it can be used while a card is carried and the page is held. Returns those that it added.
export async function showMore(list, count = Number(list.dataset.shown) + MORE) {
  const reason = {};
  hold(reason);
  showAtLeast(list, Math.min(count, MOST_SHOWN));
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html", "Afterchat-Refresh": "true" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return list.isConnected ? addMissing(list, page) : [];
  } catch {
    toast("The server did not send the other tasks. Try again.", true);
    return [];
  } finally {
    release(reason);
  }
}

function addMissing(list, page) {
  const added = [];
  let next = null;
  for (const item of [...page.getElementById(list.id).children].reverse()) {
    const shown = document.getElementById(item.id);
    if (!shown) added.unshift(list.insertBefore(item, next));
    if (!shown || shown.parentElement === list) next = shown ?? item;
  }
  const link = `[data-more="${list.id}"]`;
  $(link)?.replaceWith(...$$(link, page));
  htmx.process(list);
  return added;
}

on("click", "[data-more]", async (event, link) => {
  event.preventDefault();
  const [first] = await showMore(document.getElementById(link.dataset.more));
  if (first) $("[data-row]", first).focus({ preventScroll: true });
});

on("htmx:after:request", "#quick-add", ({ detail }) => {
  const ref = detail.ctx.response.headers.get("Afterchat-Added");
  if (!ref) return;
  lift(ref, "added");
  // On a phone, another column may be in view.
  $("#title-todo")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  refreshSoon();
});
