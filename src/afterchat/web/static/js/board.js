// Moving cards: by dragging, by Shift and an arrow, or through the Move dialog. The card moves at once.
import { withReason } from "./forms.js";
import { isTyping } from "./keys.js";
import { hold, refreshSoon, release } from "./live.js";
import { $, $$, answerOf, choiceIn, on, post, toast } from "./page.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LETTERS = { h: "ArrowLeft", l: "ArrowRight", H: "ArrowLeft", L: "ArrowRight", K: "ArrowUp", J: "ArrowDown" };
const PRIORITIES = ["urgent", "high", "normal", "low"];
const columnOf = (card) => card.closest(".column");
const cardsIn = (column) => $$(".card", column);
let dragged = null;
let sending = Promise.resolve();

// The queue goes by priority and within a project. A card that changes column keeps its priority.
function placeOf(card, changesColumn) {
  const cards = cardsIn(columnOf(card)).filter(({ dataset }) => dataset.project === card.dataset.project);
  const at = cards.indexOf(card);
  const sides = Object.entries({ after: cards[at - 1], before: cards[at + 1] }).filter(([, other]) => other);
  const alike = sides.find(([, other]) => other.dataset.priority === card.dataset.priority);
  const [side, other] = alike ?? (changesColumn ? [] : (sides.at(-1) ?? []));
  if (!side || columnOf(card).dataset.status === "done") return {};
  card.dataset.priority = other.dataset.priority;
  return { [side]: other.dataset.ref };
}

// Leaving its column would end a claim, or take it out of review, and moving it back would undo neither.
const isMeant = (card) => !card.dataset.careful || confirm(card.dataset.careful);

function send(card, values) {
  const path = `/change/${card.dataset.ref}`;
  hold(values);
  sending = sending.then(async () => {
    const answer = await withReason(path, values, await answerOf(post(path, values)));
    if (answer.error || answer.said) toast(answer.error ?? answer.said.join(" "), Boolean(answer.error));
    release(values);
    refreshSoon();
  });
}

// Before `next`, or at the end.
function move(card, column, next) {
  const changesColumn = column !== columnOf(card);
  if (changesColumn && !isMeant(card)) return;
  if (!changesColumn && (next === card || next === card.nextElementSibling)) return;
  $("ol", column).insertBefore(card, next);
  $(".title", card).focus();
  const values = { ...(changesColumn && { status: column.dataset.status }), ...placeOf(card, changesColumn) };
  if (Object.keys(values).length) return send(card, values);
  toast(column.dataset.status === "done" ? "What is done stands in the order of its last change." : "Cards are ordered only within their project.");
  refreshSoon();
}

function shift(card, [across, down]) {
  const columns = $$(".column");
  const column = columns[columns.indexOf(columnOf(card)) + across];
  const ours = cardsIn(columnOf(card)).filter(({ dataset }) => dataset.project === card.dataset.project);
  const other = ours[ours.indexOf(card) + down];
  if (across && column) isMeant(card) && send(carried(card, column), { status: column.dataset.status });
  else if (down && other) move(card, column, down < 0 ? other : other.nextElementSibling);
}

function carried(card, column) {
  if (column) $("ol", column).prepend(card);
  $(".title", card).focus();
  return card;
}

function walk(card, [across, down]) {
  const columns = $$(".column").filter((column) => cardsIn(column).length);
  const cards = cardsIn(columns[columns.indexOf(columnOf(card)) + across] ?? columnOf(card));
  const at = cardsIn(columnOf(card)).indexOf(card) + down;
  $(".title", cards[Math.min(Math.max(at, 0), cards.length - 1)]).focus();
}

async function ask(card) {
  $("#mover-title").textContent = `Move ${card.dataset.ref}`;
  for (const button of $$("#mover .choices button")) button.disabled = button.value === columnOf(card).dataset.status;
  hold(card);
  const choice = await choiceIn($("#mover"));
  if (choice === "top") move(card, columnOf(card), cardsIn(columnOf(card))[0]);
  else if (choice === "up" || choice === "down") shift(card, [0, choice === "up" ? -1 : 1]);
  else if (choice && isMeant(card)) send(carried(card, $(`#column-${choice}`)), { status: choice });
  release(card);
}

on("click", "[data-move]", (_, button) => ask(button.closest(".card")));

on("keydown", "body", (event) => {
  if (!$("#board") || isTyping(event) || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".card");
  const direction = ARROWS[LETTERS[event.key] ?? event.key];
  if (!card) direction && $(".card .title")?.focus();
  else if (event.key === "m" && card.draggable) ask(card);
  else if (direction) (event.shiftKey && card.draggable ? shift : walk)(card, direction);
  if (direction) event.preventDefault();
});

// In another column it can land only among the cards of its own priority.
function nextAt(column, y) {
  if (column.dataset.status === "done") return cardsIn(column)[0] ?? null;
  const isBelow = (card) => {
    const { top, height } = card.getBoundingClientRect();
    const rank = column === columnOf(dragged) ? 0 : PRIORITIES.indexOf(card.dataset.priority) - PRIORITIES.indexOf(dragged.dataset.priority);
    return rank ? rank > 0 : y < top + height / 2;
  };
  return cardsIn(column).find(isBelow) ?? null;
}

const unmark = () => $$(".drop-before, .drop-end").forEach((one) => one.classList.remove("drop-before", "drop-end"));

on("dragstart", ".card[draggable=true]", (event, card) => {
  dragged = card;
  hold("drag");
  event.dataTransfer.effectAllowed = "move";
  event.dataTransfer.setData("text/plain", card.dataset.ref);
  card.classList.add("dragged");
});

on("dragover", ".column", (event, column) => {
  if (!dragged) return;
  event.preventDefault();
  unmark();
  const next = nextAt(column, event.clientY);
  (next ?? column).classList.add(next ? "drop-before" : "drop-end");
});

on("drop", ".column", (event, column) => {
  if (!dragged) return;
  event.preventDefault();
  move(dragged, column, nextAt(column, event.clientY));
  endDrag();
});

function endDrag() {
  dragged?.classList.remove("dragged");
  dragged = null;
  unmark();
  release("drag");
}

document.addEventListener("dragend", endDrag);

// Where only one column fits, the backlog is not the one to begin with.
document.addEventListener("page", () => {
  const [board, todo] = [$("#board"), $("#column-todo")];
  if (board && 2 * todo.offsetWidth > board.offsetWidth) board.scrollLeft = todo.offsetLeft - $(".column").offsetLeft;
});
