import { on, toast } from "./page.js";

// The Clipboard API is there only over HTTPS and on localhost, and Safari allows it only during the click.
async function copy(text) {
  if (navigator.clipboard && window.ClipboardItem) {
    const blob = text.then((words) => new Blob([words], { type: "text/plain" }));
    return navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
  }
  const field = Object.assign(document.createElement("textarea"), { value: await text, className: "unseen" });
  document.body.append(field);
  field.select();
  const worked = document.execCommand("copy");
  field.remove();
  if (!worked) throw new Error();
}

async function textAt(address) {
  const response = await fetch(address);
  if (!response.ok || response.redirected) throw new Error();
  return response.text();
}

on("click", "[data-copy], [data-copy-from]", (_, { dataset }) =>
  copy(dataset.copyFrom ? textAt(dataset.copyFrom) : Promise.resolve(dataset.copy)).then(
    () => toast(dataset.copyFrom ? "Copied. Paste it into any chat." : "Copied."),
    () => (dataset.copyFrom ? location.assign(dataset.copyFrom) : toast("The browser did not allow copying.", true)),
  ),
);
