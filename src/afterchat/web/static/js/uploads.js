// Files that are dropped or chosen. Each is streamed to a signed link, one after another.
import { refreshSoon } from "./live.js";
import { $, answerOf, buttonFor, on, plain, post, toast } from "./page.js";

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

function put(path, file, bar) {
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("PUT", path);
    request.setRequestHeader("Accept", "application/json");
    request.setRequestHeader("Afterchat-Message-Parts", "1");
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.onloadend = () => resolve(plain(inOurWords(request.response) ?? { error: "It did not arrive. A folder has to be zipped first." }));
    request.send(file);
  });
}

async function stored(file, fields, bar) {
  if (file.size > LIMIT) return { error: "It is over the limit of 1 GB. Split or compress it." };
  const link = await answerOf(post("/upload", { ...fields, name: file.name }));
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
    const fault = answer.error && (hasSecret ? answer.error : `${file.name} was not stored. ${answer.error}`);
    if (fault && row.isConnected) {
      const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: fault });
      if (hasSecret) line.append(overruling(file, fields, row));
      row.replaceChildren(line);
    } else {
      row.remove();
      toast(fault || [`${file.name} is ${answer.ref}.`, ...answer.notices].join(" "), Boolean(fault));
    }
    left--;
    refreshSoon();
  });
}

const overruling = (file, fields, row) =>
  buttonFor("Not a secret: save anyway", () => {
    row.remove();
    send(file, { ...fields, not_a_secret: "yes" });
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
