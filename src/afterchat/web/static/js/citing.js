// Choosing lines of a file, by their numbers or by selecting their text, and offering their citation.
import { $, $$, on } from "./page.js";

const addressOf = (ref) => encodeURIComponent(ref).replaceAll("%3A", ":");
const lineOf = (node) => Number((node?.parentElement?.closest("[data-line]") ?? node?.closest?.("[data-line]"))?.dataset.line);
let anchor = 0;

function cite(...ends) {
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  const citation = `${$("#lines").dataset.file}#L${first}${last > first ? `-${last}` : ""}`;
  for (const line of $$("[data-line]")) line.classList.toggle("cited", first <= line.dataset.line && line.dataset.line <= last);
  const bar = $("#citing");
  bar.hidden = false;
  $("[data-citation]", bar).textContent = $("[data-copy]", bar).dataset.copy = citation;
  for (const link of $$("[data-new-note]", bar)) link.href = link.dataset.newNote + encodeURIComponent(citation);
  $("form", bar)?.setAttribute("action", `/change/${addressOf(citation)}`);
  history.replaceState(history.state, "", `/r/${addressOf(citation)}`);
}

on("click", "[data-line] > a", (event, number) => {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.shiftKey || !anchor) anchor = lineOf(number);
  cite(anchor, lineOf(number));
});

document.addEventListener("selectionchange", () => {
  const { isCollapsed, anchorNode, focusNode } = getSelection();
  const ends = [lineOf(anchorNode), lineOf(focusNode)];
  if (!isCollapsed && ends.every(Boolean)) cite((anchor = ends[0]), ends[1]);
});

document.addEventListener("page", () => {
  anchor = 0;
  // A citation that is pasted after /r/ has its range taken for a fragment.
  if (/^\/r\/\w+-F\d/i.test(location.pathname) && /^#[Lp]\d/.test(location.hash) && !location.pathname.includes("%23")) {
    location.replace(`${location.pathname}%23${location.hash.slice(1)}`);
  }
});
