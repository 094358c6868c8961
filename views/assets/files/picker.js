// Works file.html: the chosen file, the options that say how to read it, and the question that an
// ambiguous file raises.

import { causeOf } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted, size } from "../lib/format.js";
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
  // One may have been chosen before this script arrived.
  choose(input.files?.[0]);
}

/** @param {boolean} isLocked */
export function lockPicker(isLocked) {
  input.disabled = isLocked;
  form.inert = isLocked;
}

/**
 * The file's names that are not the table's. A column that is left out has null.
 * @param {URLSearchParams} options
 * @returns {Record<string, string | null>}
 */
export const renamesIn = (options) => JSON.parse(options.get("rename") ?? "{}");

/**
 * The values of an option that would settle a problem, each with its words.
 * @param {Problem} problem
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {string[]} columns
 * @returns {[value: string, words: string][]}
 */
function remedies({ option, choices = [], column }, control, columns) {
  if (option === "rename" && column) {
    /** @param {string | null} name */
    const renamed = (name) => JSON.stringify({ ...JSON.parse(control.value || "{}"), [column]: name });
    return [null, ...columns].map((name) => [renamed(name), name === null ? "Leave it out" : `It is ${name}`]);
  }
  const listed = new Map([...control.querySelectorAll("option")].map(({ value, text }) => [value, text]));
  return choices.map((choice) => [
    choice,
    option === "skip" ? `Skip ${counted(Number(choice), "line")}` : (listed.get(choice) ?? choice),
  ]);
}

/**
 * Asks for the option that would settle a problem, and says whether there is one.
 * @param {Problem} problem
 * @param {string[]} [columns] The table's, if a file's unknown column may be one of them.
 */
export function askAbout(problem, columns = []) {
  const control = form.elements.namedItem(problem.option ?? "");
  if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) return false;
  const answers = remedies(problem, control, columns).map(([value, words]) =>
    button(words, () => {
      control.value = value;
      announce();
    }),
  );
  if (answers.length === 0) {
    reading.open = true;
    blame(control, problem.detail);
    return true;
  }
  // The buttons stand in for the advice on which option to set.
  const doubt = causeOf(problem).replace(/; [^;]*the option `.*$/s, "");
  const place = problem.row && `Row ${problem.row}${problem.column ? ` of ${problem.column}` : ""}: `;
  const title = h("strong", {}, "How should the file be read?");
  fill(
    byId("question"),
    h(
      "div",
      { class: "notice info stack" },
      title,
      h("p", {}, place || null, doubt),
      h("div", { class: "row" }, answers),
    ),
  );
  return true;
}
