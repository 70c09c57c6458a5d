// Keeping the caret and the selection in a field whose text is replaced, as when an agent has appended to it.

// Where a place in a text is once others' lines have been merged in: in the nearest line that reads the same.
function placeAfterMerge(place, before, after) {
  if (after.startsWith(before)) return place;
  const linesAbove = before.slice(0, place).split("\n");
  const column = linesAbove.pop().length;
  const [oldLines, newLines] = [before.split("\n"), after.split("\n")];
  const line = oldLines[linesAbove.length];
  if (linesAbove.length === oldLines.length - 1 && newLines.at(-1) === line) return after.length - line.length + column;
  const same = [...newLines.keys()].filter((row) => newLines[row] === line);
  const row = same[linesAbove.filter((one) => one === line).length] ?? same.at(-1);
  if (row === undefined) return Math.min(place, after.length);
  return newLines.slice(0, row).reduce((sum, one) => sum + one.length + 1, column);
}

// Returns a function to call once the field has its new text.
export function noteCaret(field) {
  const { value: before, selectionStart: start, selectionEnd: end, selectionDirection: direction, scrollTop } = field;
  return () => {
    if (start === null || field.value === before) return;
    field.setSelectionRange(placeAfterMerge(start, before, field.value), placeAfterMerge(end, before, field.value), direction);
    field.scrollTop = scrollTop;
  };
}
