// A name for this tab, which lasts from page to page. It is in the tab's storage only between two pages, since a
// duplicated tab gets a copy of that storage and must have a name of its own.
export const TAB = sessionStorage.getItem("tab") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");

sessionStorage.removeItem("tab");
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));
addEventListener("pagehide", () => sessionStorage.setItem("tab", TAB));
