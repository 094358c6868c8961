// From a file or a template to a table. Nothing is written before the last button.

import { Columns } from "../files/columns.js";
import { editedTemplate, editedUpload } from "../files/draft.js";
import { askAbout, lockPicker, watchPicker } from "../files/picker.js";
import { describeReport } from "../files/report.js";
import { load, send, showProgress } from "../files/transfer.js";
import { call, posting, problemOf } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted, grouped } from "../lib/format.js";
import { sleep } from "../lib/watch.js";
import { acquit, blame, busy, failure, loading, notice, tableLink } from "../lib/widgets.js";

/** @import {Template} from "../files/draft.js" */
/** @import {Upload} from "../files/picker.js" */
/** @import {Preview, Report} from "../files/report.js" */
/** @import {Table} from "../lib/api.js" */

const TYPING_PAUSE_MS = 250;

const review = byId("review");
const name = byId("name", HTMLInputElement);
const deploy = byId("deploy", HTMLButtonElement);
const picked = review.dataset.template;

/** @type {Template} */
let draft;
/** @type {Columns} */
let columns;
/** @type {Upload | undefined} */
let upload;
/** The name of the file that the draft was guessed from. */
let guessedFrom = "";
/** The name of a table whose deployment may have landed unseen. */
let attempted = "";
let isDeployed = false;
let running = new AbortController();

/** Abandons the guess or check that is under way. */
function restart() {
  running.abort();
  running = new AbortController();
  deploy.disabled = true;
  return running.signal;
}

const template = () => editedTemplate(draft, name.value.trim(), columns);

/**
 * @param {{template: Template, notes?: string[], preview?: Preview, unique?: string[]}} found
 * @param {boolean} [isAgain] The same file was read anew, which must not bring back a column that was left out.
 */
function edit(found, isAgain) {
  if (!isAgain || name.value === draft.name) name.value = found.template.name;
  draft = found.template;
  columns = new Columns(draft.template.properties, found, isAgain ? columns : undefined);
  const notes = found.notes?.map((note) => h("li", {}, note));
  fill(byId("notes"), !!notes?.length && h("ul", { class: "notice info" }, notes));
  review.hidden = false;
  check();
}

/** @param {Upload} chosen */
async function guess(chosen) {
  const signal = restart();
  review.hidden = byId("offers").hidden = true;
  fill(byId("guess"), loading("Reading the file…"));
  try {
    const { name } = chosen.file;
    edit(await send("/api/templates/guess", chosen, signal, { name }), name === guessedFrom);
    guessedFrom = name;
    fill(byId("guess"));
  } catch (error) {
    if (!signal.aborted) fill(byId("guess"), !askAbout(problemOf(error)) && failure(error));
  }
}

/**
 * Deploying a table that exists would succeed, and the file would be added to that one.
 * @param {AbortSignal} [signal]
 */
async function checkName(signal) {
  /** @type {Table[]} */
  const tables = await call("/api/tables", { signal });
  const isTaken = tables.some((table) => table.name.toLowerCase() === name.value.trim().toLowerCase());
  if (isTaken) blame(name, "A table has this name already. Choose another, or add the file on that table's page.");
  else if (!name.value.trim()) blame(name, "The table needs a name.");
  return !name.ariaInvalid;
}

async function check() {
  const signal = restart();
  const mend = () => notice("bad", "Correct what is marked above.");
  acquit(review);
  fill(byId("question"));
  fill(byId("report"), loading(upload ? "Checking every row…" : "Checking…"));
  const body = new FormData();
  body.set("template", JSON.stringify(template()));
  if (upload) body.set("file", upload.file);
  try {
    if (![await checkName(signal), columns.checkNames()].every(Boolean)) return fill(byId("report"), mend());
    /** @type {{solidity: string, deployGas: number, report: Report | null}} */
    const { solidity, deployGas, report } = await call(
      `/api/templates/check?${upload ? editedUpload(upload, columns).options : ""}`,
      {
        method: "POST",
        body,
        signal,
      },
    );
    fill(byId("solidity"), solidity);
    const gas = h("p", {}, `Deploying the contract takes about ${grouped(deployGas)} gas.`);
    const lost = draft.views?.filter((view) => !template().views?.some((kept) => kept.name === view.name)) ?? [];
    const loss = `Named views that need the columns as they were are left out: ${lost.map((view) => view.name).join("; ")}.`;
    fill(byId("report"), report && describeReport(report), lost.length > 0 && notice("info", loss), gas);
    for (const problem of report?.problems ?? []) columns.blame(problem);
    fill(deploy, report ? `Create the table and load ${counted(report.rows, "fact")}` : "Create the table");
    deploy.disabled = report?.ok === false;
  } catch (error) {
    if (signal.aborted) return;
    const problem = problemOf(error);
    fill(
      byId("report"),
      askAbout(
        problem,
        columns.properties.map(({ key }) => key),
      ) || columns.blame(problem)
        ? mend()
        : failure(error),
    );
  }
}

/** After a failure, the button takes up where it stopped. */
async function create() {
  const table = template().name;
  lock(true);
  if (!isDeployed) {
    // The name may have been taken since it was checked, as by the same file in another tab.
    if (table !== attempted && !(await checkName())) throw new Error("Correct what is marked above.");
    attempted = table;
    showProgress("Deploying the contract");
    await call("/api/tables", posting(template()));
    isDeployed = true;
  }
  if (upload) await load(table, editedUpload(upload, columns));
  location.assign(upload ? `/explore?${new URLSearchParams({ table })}` : `/tables/${encodeURIComponent(table)}`);
}

/** @param {boolean} isLocked */
function lock(isLocked) {
  byId("definition", HTMLFieldSetElement).disabled = isLocked;
  lockPicker(isLocked);
}

/** @param {unknown} error */
function stumble(error) {
  lock(isDeployed);
  const left = isDeployed && h("p", {}, "The table ", tableLink(template().name), " has been created.");
  fill(byId("progress"), h("div", { class: "stack" }, failure(error), left));
}

if (picked) edit({ template: JSON.parse(picked) });
watchPicker((chosen) => {
  upload = chosen;
  return picked ? check() : guess(chosen);
});
// Not on "change", which comes as a field is left, and would take the button from under a click.
byId("definition").addEventListener("input", async () => {
  const signal = restart();
  await sleep(TYPING_PAUSE_MS);
  if (!signal.aborted) check();
});
deploy.addEventListener("click", () => busy(deploy, create, stumble));
