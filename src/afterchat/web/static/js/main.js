// Every listener is on the document, so each module is loaded once and outlasts the pages that htmx swaps in.
import "./choices.js";
import "./forms.js";
import "./drafts.js";
import "./unsaved.js";
import "./keys.js";
import "./search.js";
import "./board.js";
import "./selecting.js";
import "./editor.js";
import "./uploads.js";
import "./pictures.js";
import "./citing.js";
import "./landing.js";
import "./tags.js";
import "./copying.js";
import "./preferences.js";
import "./notified.js";
import "./live.js";
import { announcePage } from "./page.js";

announcePage();
