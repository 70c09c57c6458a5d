// Says why a stored picture cannot be shown, in place of the browser's icon for a broken one.
import { $$ } from "./page.js";

const OURS = 'img[src^="/picture/"]';
// By address. A live update puts the picture back, and must not have the server try it again each time.
const reasons = new Map();

async function reasonFor(address) {
  try {
    const response = await fetch(address, { headers: { "HX-Request-Type": "partial", Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const reason = page.querySelector(".error")?.textContent;
    if (reason && response.status < 429) reasons.set(address, reason);
    if (reason) return reason;
  } catch {
    // The words below fit this too.
  }
  return "The picture did not load. Reload the page to try again.";
}

async function explain(picture) {
  const reason = reasons.get(picture.src) ?? (await reasonFor(picture.src));
  picture.replaceWith(Object.assign(document.createElement("span"), { className: "error no-picture", textContent: reason }));
}

function explainAll() {
  for (const picture of $$(OURS)) {
    if (reasons.has(picture.src) || (picture.complete && !picture.naturalWidth)) explain(picture);
  }
}

// This event does not bubble.
document.addEventListener("error", ({ target }) => target.matches?.(OURS) && explain(target), true);
document.addEventListener("refreshed", explainAll);
document.addEventListener("page", () => {
  reasons.clear();
  explainAll();
});
