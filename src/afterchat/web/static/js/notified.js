// A page that was opened from a notification shows what waits, and then the word that it has been dealt with.
import { $ } from "./page.js";

const isNotified = () => new URLSearchParams(location.search).has("notified");
const settledWord = () => $("#notified, #replaced");
let wasSettled = false;

document.addEventListener("page", () => {
  wasSettled = Boolean(settledWord());
  if (!isNotified()) return;
  // The link's fragment leads to the slip too, but a sign-in link on the way loses it.
  if (!location.hash && !wasSettled) $("#waiting .slip")?.scrollIntoView();
});

document.addEventListener("refreshed", () => {
  if (isNotified() && !wasSettled && !$("form[data-typed]")) settledWord()?.scrollIntoView({ block: "center" });
  wasSettled = Boolean(settledWord());
});
