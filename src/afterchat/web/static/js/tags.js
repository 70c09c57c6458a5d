// Suggests the tags in use in each field for tags. They are fetched only when such a field is used.
import { $, answerOf, on } from "./page.js";

let latest = "";

async function suggest(_, field) {
  // Of several tags, the last is the one being typed.
  const [, before, like] = field.value.match(/^(.*,\s*)?(.*)$/);
  const project = field.form?.elements.project?.value ?? $("#project").value;
  const address = `/tags?${new URLSearchParams({ project, type: field.dataset.tagsOf, like })}`;
  latest = address;
  const { names = [] } = await answerOf(fetch(address, { redirect: "manual" }));
  if (address !== latest) return;
  $("#known-tags").replaceChildren(...names.map((name) => new Option("", `${before ?? ""}${name}`)));
}

on("focusin", "[data-tags-of]", suggest);
on("input", "[data-tags-of]", suggest);
