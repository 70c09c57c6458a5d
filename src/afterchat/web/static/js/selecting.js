// Selecting several tasks, on the board or in the list, and changing them at once.
import { withReason } from "./forms.js";
import { isTyping } from "./keys.js";
import { refreshSoon } from "./live.js";
import { $, $$, answerOf, buttonFor, on, post, toast } from "./page.js";
import { hasMore, listOf, showMore } from "./queue.js";

const PATH = "/tasks/change";
// By ref, since a live update may make a task's box anew.
const selected = new Set();
let lastRef = null;
// While "Select all" waits for the rest of a list.
let loading = null;

const boxesIn = (within) => $$("[data-selects]", within);
const boxOf = (ref) => document.getElementById(`select-${ref}`);
const tasks = (count) => `${count.toLocaleString("en")} task${count === 1 ? "" : "s"}`;

function show() {
  const bar = $("#selection");
  if (!bar) return;
  for (const box of boxesIn(document)) box.checked = selected.has(box.value);
  bar.hidden = !selected.size && !loading;
  $("output", bar).textContent = loading ? "Selecting…" : `${tasks(selected.size)} selected`;
  const list = boxOf(lastRef) && listOf(boxOf(lastRef));
  const all = $("[data-selects-all]", bar);
  all.hidden = !list || Boolean(loading) || (!hasMore(list) && boxesIn(list).every((box) => box.checked));
  if (list) all.textContent = list.dataset.selectAll;
}

// With `isRange`, also those between this one and the one that was chosen before.
function select(box, isSelected, isRange) {
  const boxes = boxesIn(listOf(box));
  const ends = [boxes.indexOf(box), boxes.indexOf(boxOf(lastRef))];
  const chosen = isRange && ends[1] >= 0 ? boxes.slice(Math.min(...ends), Math.max(...ends) + 1) : [box];
  for (const { value } of chosen) selected[isSelected ? "add" : "delete"](value);
  lastRef = box.value;
  show();
}

async function selectAll(list) {
  const most = Number($("#selection").dataset.atOnce);
  if (hasMore(list)) {
    const ours = showMore(list, most);
    loading = ours;
    show();
    await ours;
    // The selection was given up meanwhile.
    if (loading !== ours) return;
    loading = null;
  }
  if (!list.isConnected) return show();
  for (const { value } of boxesIn(list).slice(0, most)) selected.add(value);
  show();
}

// The bar goes, and must not take the focus with it.
function keepOnly(refs) {
  loading = null;
  selected.clear();
  for (const ref of refs) selected.add(ref);
  if (document.activeElement.closest("#selection")) boxOf(lastRef)?.focus({ preventScroll: true });
  show();
}

async function openDialog() {
  // Or the dialog would name a few tasks, and then change hundreds.
  await loading;
  if (!selected.size) return;
  $("#several-title").textContent = `Change ${tasks(selected.size)}`;
  $("#several-refusal").replaceChildren();
  $("#several").showModal();
}

function isMeant(refs, status) {
  const inReview = refs.filter((ref) => boxOf(ref)?.dataset.status === "review");
  if (!status || status === "review" || !inReview.length) return true;
  return confirm(`Take ${inReview.length > 5 ? tasks(inReview.length) : inReview.join(", ")} out of review, without a verdict?`);
}

async function change(refs, more = {}) {
  const form = $("#several form");
  const values = { ...Object.fromEntries(new FormData(form)), ...more, refs: refs.join(" ") };
  $("#several-refusal").replaceChildren();
  // Hundreds of tasks take a few seconds.
  $("fieldset", form).disabled = true;
  const answer = await withReason(PATH, values, await answerOf(post(PATH, values)));
  $("fieldset", form).disabled = false;
  if (answer.said) finish(form, refs, answer.said);
  else if (answer.error) explain(refs, answer);
}

function finish(form, refs, said) {
  const leftOut = [...selected].filter((ref) => !refs.includes(ref));
  if (leftOut.length) said.push(`Still selected, and not changed: ${tasks(leftOut.length)}.`);
  form.reset();
  form.closest("dialog").close();
  keepOnly(leftOut);
  toast(said.join(" "));
  refreshSoon();
}

function explain(refs, { error, refused = [], claimed = [] }) {
  if (!$("#several")?.open) return toast(error, true);
  const others = refs.filter((ref) => !refused.includes(ref));
  const line = Object.assign(document.createElement("p"), { className: "error", tabIndex: -1, textContent: error });
  if (refused.length && others.length) {
    line.append(buttonFor(`Change only the other ${tasks(others.length)}`, () => change(others)));
  }
  if (claimed.length && claimed.length === refused.length) {
    const words = claimed.length === 1 ? "End the claim, and change all" : "End the claims, and change all";
    line.append(buttonFor(words, () => change(refs, { end_claims: "true" })));
  }
  $("#several-refusal").append(line);
  line.focus();
}

on("click", "[data-selects]", (event, box) => select(box, box.checked, event.shiftKey));
on("click", "[data-selects-all]", () => {
  $("[data-changes-selected]").focus();
  selectAll(listOf(boxOf(lastRef)));
});
on("click", "[data-selects-none]", () => keepOnly([]));
on("click", "[data-changes-selected]", openDialog);
on("click", "#several [data-closes]", () => $("#several").close());
// The buttons of a refusal answer for the values that were refused.
on("input", "#several form", () => $("#several-refusal").replaceChildren());

on("submit", "#several form", (event, form) => {
  event.preventDefault();
  const refs = [...selected];
  if (!refs.length) return $("#several").close();
  if (isMeant(refs, form.elements.status.value)) change(refs);
});

on("keydown", "body", (event) => {
  if (!$("#selection") || isTyping(event) || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const item = event.target.closest("[data-limit] > li");
  const box = item && $("[data-selects]", item);
  if (event.key === "Escape") keepOnly([]);
  else if (box && event.key.toLowerCase() === "x") select(box, event.shiftKey || !box.checked, event.shiftKey);
  else if (box && event.key === "a") {
    lastRef = box.value;
    selectAll(listOf(box));
  } else return;
  event.preventDefault();
});

// What has left the page is not changed unseen.
document.addEventListener("refreshed", () => {
  const gone = [...selected].filter((ref) => !boxOf(ref));
  for (const ref of gone) selected.delete(ref);
  if (gone.length) toast(`${gone.length > 5 ? tasks(gone.length) : gone.join(", ")} left this page, and the selection.`);
  if ($("#several")?.open) $("#several-title").textContent = `Change ${tasks(selected.size)}`;
  show();
});
document.addEventListener("page", () => keepOnly([]));
