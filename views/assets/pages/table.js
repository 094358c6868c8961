// A table: its facts, ways to add more, its commits and its contract.

import { askAbout, lockPicker, watchPicker } from "../files/picker.js";
import { describeReport } from "../files/report.js";
import { load, send, wasSent } from "../files/transfer.js";
import { call, causeOf, problemOf, tableUrl, UNANSWERED, UNREACHABLE } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted, grouped, label } from "../lib/format.js";
import { listing, plainTable } from "../lib/tables.js";
import { acquit, blame, busy, empty, failure, loading, notice, onSubmit, pager } from "../lib/widgets.js";

/** @import {Upload} from "../files/picker.js" */
/** @import {Answer} from "../lib/api.js" */
/** @import {Child} from "../lib/dom.js" */
/**
 * @typedef {{index: number, kind: string, writer: string, time: string, block: number, transaction: string | null,
 *   gasUsed: number | null, facts: number, retracted: number, skipped: string | null}} Commit
 * @typedef {(trail: number[]) => Promise<Child[]>} Tab `trail` has where each page up to this one started.
 */

const PAGE_ROWS = 50;
const { name = "", tab: firstTab = "" } = byId("table").dataset;
const url = tableUrl(name);
const form = byId("fact", HTMLFormElement);
const controls = [...form.querySelectorAll("input, select")].map((each) => /** @type {HTMLInputElement} */ (each));

/** @param {number} facts */
const showCount = (facts) => fill(byId("count"), counted(facts, "fact"));

/**
 * @param {string} tab
 * @param {number[]} trail
 * @param {number | undefined} next
 */
const turning = (tab, trail, next) =>
  pager(
    trail.length > 0 && (() => show(tab, trail.slice(0, -1))),
    next !== undefined && (() => show(tab, [...trail, next])),
  );

/** @type {Record<string, Tab>} */
const TABS = {
  async facts(trail) {
    /** @type {Answer} */
    const { columns, rows, asOf } = await call(`${url}/facts?from=${trail.at(-1) ?? 0}&limit=${PAGE_ROWS + 1}`);
    showCount(asOf[0].facts);
    if (asOf[0].facts === 0) return [empty("No facts yet", "Type one in, or load a file.", ["Add facts", "#add"])];
    const id = columns.findIndex((column) => column.name === "_id");
    const next = rows.length > PAGE_ROWS ? Number(rows.pop()?.[id]) : undefined;
    const from = h("input", { type: "number", min: 0, value: trail.at(-1) ?? 0, "data-key": "from" });
    from.addEventListener("change", () => from.reportValidity() && show("facts", [...trail, Number(from.value)]));
    return [
      rows.length ? plainTable("Facts", { columns, rows }) : notice("info", "No fact has so high an _id."),
      h(
        "div",
        { class: "row spread" },
        h("label", { class: "check" }, "From _id", from),
        turning("facts", trail, next),
      ),
    ];
  },

  async commits(trail) {
    const before = trail.length ? `&before=${trail.at(-1)}` : "";
    /** @type {{total: number, commits: Commit[]}} */
    const { total, commits } = await call(`${url}/commits?limit=${PAGE_ROWS}${before}`);
    const table = listing("Commits", commits, [
      ["Commit", ({ index }) => grouped(index), "number"],
      ["Holds", contentOf],
      ["Time", ({ time }) => label(time, { type: "timestamp" })],
      ["Block", ({ block }) => grouped(block), "number"],
      ["Gas", ({ gasUsed }) => (gasUsed === null ? "–" : grouped(gasUsed)), "number"],
      ["Writer", ({ writer }) => hash(writer)],
      ["Transaction", ({ transaction }) => hash(transaction ?? "–")],
    ]);
    const count = h("span", { class: "hint" }, `${counted(total, "commit")}, the newest first`);
    return [
      table,
      h("div", { class: "row spread" }, count, turning("commits", trail, commits.at(-1)?.index || undefined)),
    ];
  },

  async contract() {
    const { address, solidity, abi } = await call(`${url}/contract`);
    return [
      h("h2", {}, "Address"),
      h("p", {}, h("code", {}, address)),
      h("h2", {}, "Solidity"),
      h("pre", { tabindex: 0 }, solidity),
      h("details", {}, h("summary", {}, "ABI"), h("pre", { tabindex: 0 }, JSON.stringify(abi, null, 2))),
    ];
  },
};

/** @param {string} text One click selects all of it. */
const hash = (text) => h("code", { class: "hash", title: text }, text);

/** @param {Commit} commit */
function contentOf({ kind, facts, retracted, skipped }) {
  if (skipped) return h("span", { class: "field-error" }, `Skipped: ${skipped}`);
  if (kind === "definition") return "The table's definition";
  return retracted ? `${counted(facts, "fact")}, ${counted(retracted, "retraction")}` : counted(facts, "fact");
}

/**
 * @param {string} tab
 * @param {number[]} trail
 */
async function show(tab, trail) {
  const section = byId(`tab-${tab}`);
  fill(section, await TABS[tab](trail).catch(failure));
  section.querySelector(".scroll")?.scrollTo({ top: 0 });
}

function openTab() {
  const links = [...byId("tabs").querySelectorAll("a")];
  const open = links.some((link) => link.hash === location.hash) ? location.hash : `#${firstTab}`;
  for (const link of links) {
    link.ariaCurrent = link.hash === open ? "page" : null;
    byId(`tab-${link.hash.slice(1)}`).hidden = link.hash !== open;
  }
  if (open !== "#add") show(open.slice(1), []);
}

/** @param {{added: number, facts: number, gasUsed: number}} written */
function acknowledge({ added, facts, gasUsed }) {
  showCount(facts);
  if (added === 0) return notice("good", "Nothing was left to add: it was empty, or an earlier try had landed.");
  return notice("good", `Added ${counted(added, "fact")} for ${grouped(gasUsed)} gas.`);
}

function offerForm() {
  // It stays while the fact does, so that a second try after a lost reply adds nothing.
  let key = crypto.randomUUID();
  form.addEventListener("input", () => {
    key = crypto.randomUUID();
  });
  const add = async () => {
    acquit(form);
    fill(byId("added"));
    const given = controls.filter((control) => control.value !== "");
    if (given.length === 0) return fill(byId("added"), notice("bad", "Fill in at least one field."));
    const fact = Object.fromEntries(given.map((control) => [control.dataset.column, control.value]));
    const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
    const written = await call(`${url}/facts`, { method: "POST", headers, body: JSON.stringify(fact) });
    fill(byId("added"), acknowledge(written));
    form.reset();
    controls[0].focus();
  };
  /** @param {unknown} error */
  const explain = (error) => {
    const problem = problemOf(error);
    if (problem.detail === UNREACHABLE) return fill(byId("added"), notice("bad", UNANSWERED));
    const control = controls.find((each) => each.dataset.column === problem.column);
    if (!control) return fill(byId("added"), failure(error));
    blame(control, causeOf(problem));
    control.focus();
  };
  onSubmit(form, () => busy(byId("add-fact"), add, explain));
}

function offerUpload() {
  const [start, report] = [byId("load", HTMLButtonElement), byId("report")];
  const columns = controls.map((control) => control.dataset.column ?? "");
  let checking = new AbortController();
  /** @type {Upload} */
  let upload;
  watchPicker(async (chosen) => {
    checking.abort();
    checking = new AbortController();
    const { signal } = checking;
    [upload, start.disabled, location.hash] = [chosen, true, "#add"];
    fill(byId("progress"));
    fill(report, loading("Checking every row…"));
    try {
      const found = await send(`${url}/check`, upload, signal);
      const again =
        "A file of this name and size was sent here before. If it landed, this adds its rows a second time.";
      fill(report, found.ok && wasSent(name, upload) && notice("warn", again), describeReport(found));
      start.disabled = !found.ok;
    } catch (error) {
      if (!signal.aborted) fill(report, !askAbout(problemOf(error), columns) && failure(error));
    }
  });
  const loadIt = async () => {
    fill(byId("progress"), acknowledge(await load(name, upload)));
    fill(report);
    start.disabled = true;
  };
  start.addEventListener("click", async () => {
    if (start.ariaBusy) return;
    lockPicker(true);
    await busy(start, loadIt, (error) => fill(byId("progress"), failure(error)));
    lockPicker(false);
  });
}

addEventListener("hashchange", openTab);
openTab();
offerForm();
offerUpload();
