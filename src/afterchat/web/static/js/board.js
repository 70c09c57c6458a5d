// Moving cards: by dragging, by Shift and an arrow, or through the Move dialog. The card moves at once.
import { withReason } from "./forms.js";
import { isTyping } from "./keys.js";
import { hold, refreshSoon, release } from "./live.js";
import { $, $$, answerOf, choiceIn, on, post, toast } from "./page.js";
import { MOST_SHOWN, hasMore, lift, listOf, showAtLeast, showMore } from "./queue.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LETTERS = { h: "ArrowLeft", l: "ArrowRight", H: "ArrowLeft", L: "ArrowRight", K: "ArrowUp", J: "ArrowDown" };
const PRIORITIES = ["urgent", "high", "normal", "low"];
const columnOf = (card) => card.closest(".column");
const cardsIn = (column) => $$(".card", column);
let dragged = null;
// The card that Shift and the arrows have taken up, and where it was.
let carried = null;
let sending = Promise.resolve();
let steps = Promise.resolve();

// A step may have to wait for more cards, and the keys after it must wait too.
const inTurn = (step) => (steps = steps.then(step).catch(reportError));
const isLifted = (card) => "lifted" in card.dataset;
const focusOn = (card, options) => $(".title", card).focus(options);

// The cards among which this one has a place. A lifted card stands outside the order.
function queueOf(card) {
  const isInOrder = (other) => other.dataset.project === card.dataset.project && !isLifted(other);
  return cardsIn(columnOf(card)).filter((other) => other === card || isInOrder(other));
}

// The queue goes by priority and within a project. A card that changes column keeps its priority.
function placeOf(card, changesColumn) {
  const cards = queueOf(card);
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
  // Wherever the queue puts it, it stays in sight.
  lift(card.dataset.ref, "moved");
  sending = sending.then(async () => {
    const answer = await withReason(path, values, await answerOf(post(path, values)));
    if (answer.error || answer.said) toast(answer.error ?? answer.said.join(" "), Boolean(answer.error));
    release(values);
    refreshSoon();
  });
}

// Saves the place where the card now stands.
function savePlace(card, changesColumn) {
  const { status } = columnOf(card).dataset;
  const values = { ...(changesColumn && { status }), ...placeOf(card, changesColumn) };
  showAtLeast(listOf(card), cardsIn(columnOf(card)).indexOf(card) + 1);
  if (Object.keys(values).length) return send(card, values);
  toast(status === "done" ? "What is done stands in the order of its last change." : "Cards are ordered only within their project.");
  refreshSoon();
}

// Before `next`, or at the end.
function move(card, column, next) {
  const changesColumn = column !== columnOf(card);
  if (changesColumn && !isMeant(card)) return;
  if (!changesColumn && (next === card || next === card.nextElementSibling)) return;
  $("ol", column).insertBefore(card, next);
  focusOn(card, { preventScroll: true });
  savePlace(card, changesColumn);
}

// A lifted card is ordered from its own place, or one step down would take it to the head of the queue.
async function inItsPlace(card) {
  if (!isLifted(card)) return card;
  const list = listOf(card);
  lift(card.dataset.ref, null);
  card.remove();
  await showMore(list, MOST_SHOWN);
  return document.getElementById(card.id);
}

// Nothing is saved until the card is put down: on its way it passes statuses and priorities that are not meant.
async function carry(ref, [across, down]) {
  hold("carry");
  let card = carried?.card ?? document.getElementById(`card-${ref}`);
  if (card && down && !carried) card = await inItsPlace(card);
  if (!card?.isConnected) return;
  carried ??= { card, column: columnOf(card), next: card.nextElementSibling };
  if (across) stepAcross(card, across);
  else await stepAlong(card, down);
  card.classList.add("carried");
  focusOn(card);
}

function stepAcross(card, by) {
  const columns = $$(".column");
  const column = columns[columns.indexOf(columnOf(card)) + by];
  if (!column) return;
  $("ol", column).insertBefore(card, column === carried.column ? carried.next : $(".card", column));
  carried.isOrdered = false;
}

async function stepAlong(card, by) {
  const neighbour = () => queueOf(card)[queueOf(card).indexOf(card) + by];
  if (by > 0 && !neighbour() && hasMore(listOf(card))) await showMore(listOf(card));
  const other = neighbour();
  if (!other) return toast(`${card.dataset.ref} is the ${by < 0 ? "first" : "last"} card of ${card.dataset.project} here.`);
  other[by < 0 ? "before" : "after"](card);
  if (carried) carried.isOrdered = true;
}

function putDown(isCancelled = false) {
  if (carried) {
    const { card, column, next, isOrdered } = carried;
    const changesColumn = columnOf(card) !== column;
    carried = null;
    card.classList.remove("carried");
    if (isCancelled || (changesColumn && !isMeant(card))) {
      $("ol", column).insertBefore(card, next);
      focusOn(card);
    } else if (isOrdered && (changesColumn || card.nextElementSibling !== next)) savePlace(card, changesColumn);
    else if (changesColumn) send(card, { status: columnOf(card).dataset.status });
  }
  release("carry");
}

async function walk([across, down]) {
  const card = document.activeElement.closest(".card");
  if (!card) return;
  const at = cardsIn(columnOf(card)).indexOf(card) + down;
  if (down > 0 && !card.nextElementSibling && hasMore(listOf(card))) await showMore(listOf(card));
  const columns = $$(".column").filter((column) => cardsIn(column).length);
  const cards = cardsIn(columns[columns.indexOf(columnOf(card)) + across] ?? columnOf(card));
  focusOn(cards[Math.min(Math.max(at, 0), cards.length - 1)]);
}

// The reader goes on in the column that the card leaves. A dropped card has no column to go to.
function sendAway(card, status) {
  const neighbour = card.nextElementSibling ?? card.previousElementSibling;
  $(`#cards-${status}`)?.prepend(card);
  focusOn(neighbour ?? card, { preventScroll: true });
  send(card, { status });
}

async function ask(card) {
  $("#mover-title").textContent = `Move ${card.dataset.ref}`;
  for (const button of $$("#mover .choices button")) button.disabled = button.value === columnOf(card).dataset.status;
  hold(card);
  const choice = await choiceIn($("#mover"));
  if (choice === "top") move(card, columnOf(card), queueOf(card).find((other) => !isLifted(other)) ?? card);
  else if (choice === "up" || choice === "down") {
    inTurn(() => carry(card.dataset.ref, [0, choice === "up" ? -1 : 1]));
    await inTurn(() => putDown());
  } else if (choice && isMeant(card)) sendAway(card, choice);
  release(card);
}

on("click", "[data-move]", (_, button) => ask(button.closest(".card")));

on("keydown", "body", (event) => {
  if (!$("#board") || isTyping(event) || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".card");
  const direction = ARROWS[LETTERS[event.key] ?? event.key];
  if (event.key === "Escape") inTurn(() => putDown(true));
  else if (!card) direction && !event.shiftKey && $(".card .title")?.focus();
  else if (event.key === "m" && card.draggable) ask(card);
  else if (direction && event.shiftKey && card.draggable) inTurn(() => carry(card.dataset.ref, direction));
  else if (direction) inTurn(() => walk(direction));
  if (direction) event.preventDefault();
});

on("keyup", "body", (event) => event.key === "Shift" && inTurn(() => putDown()));
// Another window gets the keyup.
addEventListener("blur", () => inTurn(() => putDown(true)));
document.addEventListener("page", () => (carried = null));

// In another column it can land only among the cards of its own priority.
function nextAt(column, y) {
  if (column.dataset.status === "done") return cardsIn(column)[0] ?? null;
  const isBelow = (card) => {
    const { top, height } = card.getBoundingClientRect();
    if (card !== dragged && isLifted(card)) return false;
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
