// What the server needs to know to draw a page for this reader.
import { refreshSoon } from "./live.js";
import { on } from "./page.js";

const keep = (name, value) => (document.cookie = `afterchat_${name}=${value}; path=/; max-age=34000000; samesite=lax`);
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

if (!document.cookie.split("; ").includes(`afterchat_zone=${zone}`)) {
  keep("zone", zone);
  refreshSoon();
}

on("change", "#theme", (_, { value }) => keep("theme", (document.documentElement.dataset.theme = value)));
