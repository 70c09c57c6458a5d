// The keys of the search palette. htmx fetches its results.
import { $, $$, on } from "./page.js";

let answered = "";

function choose(option) {
  for (const one of $$("#suggestions [role=option]")) one.setAttribute("aria-selected", one === option);
  $("#search input").setAttribute("aria-activedescendant", option?.id ?? "");
  option?.scrollIntoView({ block: "nearest" });
}

on("htmx:after:swap", "#search input", ({ detail: { ctx } }) => {
  answered = new URL(ctx.request.action, location).searchParams.get("q");
  choose($("#suggestions [role=option]"));
});

on("keydown", "#search input", (event, input) => {
  const options = $$("#suggestions [role=option]");
  const at = options.findIndex((one) => one.ariaSelected === "true");
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (by && options.length) choose(options.at((at + by) % options.length));
  // Before the results of what is typed have come, Enter goes to the search page, which knows a ref too.
  else if (event.key === "Enter" && !event.isComposing && at >= 0 && answered === input.value) options[at].click();
  else if (event.key === "Escape") $("#search").close();
  else return;
  event.preventDefault();
});
