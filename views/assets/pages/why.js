// Shows which source an answer came from, what the others would have cost, and where the time went.

import { problemOf, read } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted, duration, grouped, grouping } from "../lib/format.js";
import { recall } from "../lib/last-answer.js";
import { firstRows, isQuery } from "../lib/sql.js";
import { listing } from "../lib/tables.js";
import { acquit, blame, busy, demoBadge, empty, loading, notice, onSubmit, select, tableLink } from "../lib/widgets.js";
import { lattice, MAX_NODES, nameOf } from "../why/lattice.js";

/** @import {Answer, Choice, Source} from "../lib/api.js" */

const editor = byId("sql", HTMLTextAreaElement);
const back = byId("back", HTMLAnchorElement);

/** @param {Answer} answer */
function timeSpent({ timings: { chainMs, cacheMs, mergeMs, totalMs }, asOf }) {
  /** @type {[string, number][]} */
  const parts = [
    ["Planning and reading the chain", chainMs],
    ["Reading the cache", cacheMs],
    ["Rolling up and merging", mergeMs],
    ["Sorting and the rest of the query", Math.max(0, totalMs - chainMs - cacheMs - mergeMs)],
  ];
  const slices = parts.map(([, ms]) => {
    const slice = h("span");
    slice.style.flexGrow = String((100 * ms) / totalMs);
    return slice;
  });
  const states = asOf.map(
    ({ table, facts, block }) => `${counted(facts, "fact")} of ${table} at block ${grouped(block)}`,
  );
  return h(
    "section",
    { class: "card stack" },
    h("h2", {}, `Answered in ${duration(totalMs)}`),
    h("div", { class: "split", "aria-hidden": "true" }, slices),
    h(
      "ul",
      { class: "legend" },
      parts.map(([name, ms]) => h("li", {}, name, " ", h("strong", {}, duration(ms)))),
    ),
    states.length > 0 && h("p", { class: "hint" }, `It is true of ${states.join(", and ")}.`),
  );
}

/** @param {Source[]} sources The chosen one first. */
function verdict([chosen, ...others]) {
  if (chosen.source === "facts") {
    const why = others.some(({ cost }) => cost !== null) ? "No cached view was cheaper" : "No cached view covers it";
    return `${why}, so ${counted(chosen.deltaFacts, "fact")} had to be read.`;
  }
  const deltas = chosen.deltaFacts ? `, and ${counted(chosen.deltaFacts, "newer fact")}` : ". No fact had to be read";
  return `It came from the ${counted(chosen.rows ?? 0, "row")} of the cached view “${nameOf(chosen)}”${deltas}.`;
}

/**
 * @param {Choice} choice
 * @param {number} factor How many cached rows a fact counts for.
 */
function describe({ table, wanted, sources }, factor) {
  const isScan = wanted.measures.length === 0 && wanted.dimensions.length === 0;
  const title = h("h2", {}, tableLink(table), " ", !isScan && grouping(wanted), " ", demoBadge(table));
  if (isScan) {
    const reason = "This part of the query needs the facts themselves, so no view can serve it.";
    return h("section", { class: "card stack" }, title, notice("info", reason));
  }
  const costs = listing(`Sources for ${table} ${grouping(wanted)}`, sources, [
    ["Source", (each) => [nameOf(each), h("div", { class: "hint" }, [...new Set(each.measures)].join(", "))], "prose"],
    ["Rows", ({ rows }) => (rows === null ? "–" : grouped(rows)), "number"],
    ["Deltas", ({ deltaFacts }) => grouped(deltaFacts), "number"],
    ["Cost", ({ cost }) => (cost === null ? "–" : grouped(Math.round(cost))), "number"],
    [
      "Verdict",
      ({ chosen, cost, reason }) =>
        chosen
          ? h("span", { class: "badge chosen" }, "Chosen")
          : cost === null
            ? `Cannot serve: ${reason}`
            : "Could serve",
      "prose",
    ],
  ]);
  const cut = sources.length > MAX_NODES + 1 ? ` The drawing has the first ${MAX_NODES}.` : "";
  const key = `Cost = ${grouped(Math.round(10 * factor) / 10)} × deltas + rows. Deltas are the facts that came after a view.${cut}`;
  return h(
    "section",
    { class: "card stack" },
    title,
    h("p", {}, verdict(sources)),
    lattice(sources, wanted),
    costs,
    h("p", { class: "hint" }, key),
  );
}

/** @param {Answer} answer */
function show(answer) {
  const parts = (answer.why ?? []).toSorted((a, b) => b.wanted.dimensions.length - a.wanted.dimensions.length);
  const place = h("div", {}, notice("info", "The query reads no table."));
  /** @param {string} at */
  const showPart = (at) => fill(place, describe(parts[Number(at)], answer.plan[0].deltaCostFactor));
  /** @type {[string, string][]} */
  const names = parts.map(({ table, wanted }, at) => [String(at), `${table} ${grouping(wanted)}`]);
  const picker = h(
    "label",
    { class: "check" },
    `The answer has ${parts.length} parts:`,
    select("Part", names, "0", showPart),
  );
  fill(byId("why"), timeSpent(answer), parts.length > 1 && picker, place);
  if (parts.length > 0) showPart("0");
}

/** @param {string} sql */
function ask(sql) {
  acquit(byId("editor"));
  fill(byId("why"), loading("Asking…"));
  back.href = `/explore?${new URLSearchParams({ sql })}`;
  const work = async () => {
    if (!isQuery(sql)) throw new Error("Only a SELECT has an answer to explain.");
    show(await read(firstRows(sql, 1), { explain: true }));
  };
  return busy(byId("run"), work, (error) => {
    fill(byId("why"));
    blame(editor, problemOf(error).detail);
  });
}

function open() {
  const last = recall();
  editor.value = new URLSearchParams(location.search).get("sql") ?? last?.sql ?? "";
  if (last?.sql === editor.value) {
    back.href = last.address;
    show(last.answer);
  } else if (editor.value) {
    ask(editor.value);
  } else {
    const advice = "Draw a chart and come back, or type a query below.";
    fill(
      byId("why"),
      h("div", { class: "card" }, empty("Nothing has been asked yet", advice, ["Explore", "/explore"])),
    );
  }
}

onSubmit(byId("editor", HTMLFormElement), () => {
  history.pushState(null, "", `?${new URLSearchParams({ sql: editor.value })}`);
  ask(editor.value);
});
addEventListener("popstate", open);
open();
