// Files that are dropped or chosen. Each is streamed to a signed link, one after another.
import { refreshSoon } from "./live.js";
import { $, UNREACHABLE, answerOf, buttonFor, on, plain, post, toast } from "./page.js";

const LIMIT = 1024 ** 3;
const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
let queue = Promise.resolve();
let left = 0;

// A message comes from the API as its parts, some of which have words of their own for the web app.
function worded(part) {
  if (typeof part === "string") return part;
  if (Array.isArray(part)) return part.map(worded).join("");
  return worded(part.web ?? part.tools ?? part.argument ?? part.operation);
}

function inOurWords(answer) {
  if (answer?.error?.parts) answer.error.message = worded(answer.error.parts);
  if (answer?.notices) answer.notices = answer.notices.map(worded);
  return answer;
}

const CUT_OFF = "The connection broke before all of it was sent.";
const UNANSWERED = "All of it was sent, but the server's answer did not arrive. If it is not in the list below, try again.";

// Why an upload got no answer of ours. Any status is then a proxy's.
function unanswered({ status }, isSent) {
  if (status === 413) return { error: "A proxy in front of the server refuses a file of this size. Raise the proxy's limit." };
  if (status >= 400 && status < 500) return { error: `A proxy in front of the server refused it, with status ${status}.` };
  return { error: isSent ? UNANSWERED : CUT_OFF, mayBeStored: isSent, canRetry: true };
}

// A dropped folder looks like a file until it is read.
const isReadable = (file) => (file.size ? file.slice(0, 1) : file).arrayBuffer().then(() => true, () => false);

function put(path, file, bar) {
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("PUT", path);
    request.setRequestHeader("Accept", "application/json");
    request.setRequestHeader("Afterchat-Message-Parts", "1");
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    let isSent = false;
    request.upload.onload = () => (isSent = true);
    request.onloadend = () => resolve(request.response ? plain(inOurWords(request.response)) : unanswered(request, isSent));
    request.send(file);
  });
}

async function stored(file, fields, bar) {
  if (file.size > LIMIT) return { error: "It is over the limit of 1 GB. Split or compress it." };
  if (!(await isReadable(file))) return { error: "It is a folder, or a file that cannot be read. Zip a folder first." };
  const link = await answerOf(post("/upload", { ...fields, name: file.name }));
  if (link.error === UNREACHABLE) return { error: "The server is out of reach.", canRetry: true };
  return link.error ? link : put(link.path, file, bar);
}

function upload(files) {
  for (const file of files) send(file, { project: $("#upload").elements.project.value });
}

function send(file, fields) {
  const [row, bar] = [document.createElement("li"), document.createElement("progress")];
  bar.ariaLabel = file.name;
  row.append(bar, ` ${file.name}`);
  $("#upload [data-progress]").append(row);
  left++;
  queue = queue.then(async () => {
    const answer = await stored(file, fields, bar);
    const hasSecret = Boolean(answer.offer) || answer.code === "secret_found";
    const outcome = answer.mayBeStored ? "may not be stored" : "was not stored";
    const fault = answer.error && (hasSecret ? answer.error : `${file.name} ${outcome}. ${answer.error}`);
    if (fault && row.isConnected) {
      const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: fault });
      if (hasSecret) line.append(sendingAgain("Not a secret: save anyway", file, { ...fields, not_a_secret: "yes" }, row));
      if (answer.canRetry) line.append(sendingAgain("Try again", file, fields, row));
      row.replaceChildren(line);
    } else {
      row.remove();
      toast(fault || [`${file.name} is ${answer.ref}.`, ...answer.notices].join(" "), Boolean(fault));
    }
    left--;
    refreshSoon();
  });
}

const sendingAgain = (words, file, fields, row) =>
  buttonFor(words, () => {
    row.remove();
    send(file, fields);
  });

on("change", "#upload [type=file]", (_, input) => {
  upload([...input.files]);
  input.value = "";
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!hasFiles(event)) return;
    // Or the browser would leave the page to show the file.
    event.preventDefault();
    $("#upload")?.classList.toggle("over", type === "dragover");
    if (type === "drop") $("#upload") ? upload([...event.dataTransfer.files]) : toast("Drop it on the Files page.");
  });
}

addEventListener("beforeunload", (event) => left && event.preventDefault());
