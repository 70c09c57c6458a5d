// A notification's link opens at what waits. Its fragment would do that, but a sign-in link on the way loses it.
import { $ } from "./page.js";

document.addEventListener("page", () => {
  if (!location.hash && new URLSearchParams(location.search).has("notified")) $("#waiting .slip")?.scrollIntoView();
});
