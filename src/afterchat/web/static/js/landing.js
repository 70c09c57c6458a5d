// Brings what a link points at into view: a search's match, or else the cited lines or the entry.
import { $ } from "./page.js";

let hasMoved = false;

function land() {
  const place = $("#main mark.hit") ?? $("[data-here]");
  place?.closest("details")?.setAttribute("open", "");
  place?.scrollIntoView({ block: "center" });
}

document.addEventListener("landing", () => {
  hasMoved = false;
  land();
});
// A picture or a font that arrives later pushes the place down. It is followed until the reader takes over.
document.addEventListener("load", ({ target }) => target.matches?.("#main img") && !hasMoved && land(), true);
document.fonts.addEventListener("loadingdone", () => hasMoved || land());
for (const type of ["wheel", "touchstart", "pointerdown", "keydown"]) {
  document.addEventListener(type, () => (hasMoved = true), { passive: true, capture: true });
}
document.addEventListener("refreshed", () => (hasMoved = true));
