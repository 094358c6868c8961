// Works file.html: the chosen file, the options that say how to read it, and the question that an
// ambiguous file raises.

import { byId, fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { acquit, blame, button, onSubmit } from "../lib/widgets.js";

/** @import {Problem} from "../lib/api.js" */
/** @typedef {{file: File, options: URLSearchParams, key: string}} Upload `key` makes it safe to send twice. */

const form = byId("options", HTMLFormElement);
const input = byId("file", HTMLInputElement);
const reading = byId("reading", HTMLDetailsElement);

/** @type {File | undefined} */
let file;
/** @type {(upload: Upload) => unknown} */
let listener;

function announce() {
  if (!file) return;
  fill(byId("question"));
  acquit(form);
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const options = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  listener({ file, options, key: crypto.randomUUID() });
}

/** @param {File | undefined} chosen */
function choose(chosen) {
  if (!chosen || input.disabled) return;
  file = chosen;
  // The same file, once it is corrected, can then be chosen again.
  input.value = "";
  form.reset();
  reading.hidden = false;
  byId("drop").classList.add("filled");
  fill(byId("file-name"), file.name);
  fill(byId("file-hint"), `${size(file.size)}. Drop or choose another to replace it.`);
  announce();
}

/** @param {(upload: Upload) => unknown} onUpload Called for each new file or option. */
export function watchPicker(onUpload) {
  listener = onUpload;
  input.addEventListener("change", () => choose(input.files?.[0]));
  form.addEventListener("change", announce);
  onSubmit(form, announce);
  // Anywhere on the page, or a near miss would make the browser leave for the file.
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      byId("drop").classList.toggle("over", type === "dragover");
      if (type === "drop") choose(event.dataTransfer.files[0]);
    });
  }
}

/** @param {boolean} isLocked */
export function lockPicker(isLocked) {
  input.disabled = isLocked;
  form.inert = isLocked;
}

/**
 * Asks for the option that would settle a problem, and says whether there is one.
 * @param {Problem} problem
 */
export function askAbout({ detail, option, choices }) {
  const control = form.elements.namedItem(option ?? "");
  if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) return false;
  if (!choices?.length) {
    reading.open = true;
    blame(control, detail);
    return true;
  }
  const answers = choices.map((choice) => {
    const words = [...control.querySelectorAll("option")].find((each) => each.value === choice)?.text;
    return button(words ?? choice, () => {
      control.value = choice;
      announce();
    });
  });
  const title = h("strong", {}, "The file can be read in more than one way. Which is right?");
  fill(
    byId("question"),
    h("div", { class: "notice info stack" }, title, h("p", {}, detail), h("div", { class: "row" }, answers)),
  );
  return true;
}
