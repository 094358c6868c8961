// The cached views, in the order in which they would be evicted.

import { call } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted, grouped, grouping, percent, size } from "../lib/format.js";
import { listing } from "../lib/tables.js";
import { keepFresh } from "../lib/watch.js";
import { busy, button, demoBadge, empty, failure, notice, tableLink, tiles } from "../lib/widgets.js";

/** @import {Cuboid} from "../lib/api.js" */
/** @typedef {Cuboid & {id: string, table: string, rows: number, bytes: number, lag: number, frequency: number, evictionOrder: number}} Entry */

const dropAll = byId("drop-all", HTMLButtonElement);
let listed = "";

/**
 * @param {HTMLElement} control
 * @param {string} url
 */
function drop(control, url) {
  const work = async () => {
    const { dropped } = await call(url, { method: "DELETE" });
    fill(byId("message"), notice("good", `Dropped ${counted(dropped, "view")}.`));
    await refresh();
    byId("entries").focus({ preventScroll: true });
  };
  return busy(control, work, (error) => fill(byId("message"), failure(error)));
}

/** @param {Entry} entry */
function dropButton(entry) {
  const name = `Drop the view of ${entry.table} ${grouping(entry)}`;
  const control = button("Drop", () => drop(control, `/api/cache/${entry.id}`), {
    class: "quiet danger",
    "aria-label": name,
    "data-key": entry.id,
  });
  return control;
}

/** @param {Entry[]} entries */
function describe(entries) {
  if (entries.length === 0) {
    return [empty("The cache is empty", "Each answer leaves a view here for the next.", ["Ask something", "/explore"])];
  }
  const inOrder = entries.toSorted((a, b) => a.evictionOrder - b.evictionOrder);
  const table = listing("Cached views", inOrder, [
    ["Eviction order", ({ evictionOrder }) => grouped(evictionOrder), "number"],
    ["Table", ({ table }) => [tableLink(table), h("div", {}, demoBadge(table))]],
    [
      "View",
      (entry) => [grouping(entry), h("div", { class: "hint" }, [...new Set(entry.measures)].join(", "))],
      "prose",
    ],
    ["Groups", ({ rows }) => grouped(rows), "number"],
    ["Size", ({ bytes }) => size(bytes), "number"],
    ["Lag", ({ lag }) => (lag ? counted(lag, "fact") : h("span", { class: "state good" }, "Current")), "number"],
    ["Frequency", ({ frequency }) => grouped(frequency), "number"],
    ["Action", dropButton, "number"],
  ]);
  const key =
    "When the cache is full, number 1 goes first. A view that lags still gives current answers: the newer facts are merged in.";
  return [table, h("p", { class: "hint" }, key)];
}

async function refresh() {
  const [entries, { cache, hitRate, exactHits }] = await Promise.all([call("/api/cache"), call("/api/activity")]);
  const use = tiles([
    ["Views", grouped(cache.views), `Of at most ${grouped(cache.maxViews)}`],
    ["Size", size(cache.bytes), `Of at most ${size(cache.maxBytes)}`],
    ["Hit rate", hitRate === null ? "–" : percent(hitRate), "Answers that came from a view"],
    ["Exact hits", grouped(exactHits), "The view was the answer"],
  ]);
  fill(byId("use"), use);
  dropAll.disabled = entries.length === 0;
  if (JSON.stringify(entries) !== listed) fill(byId("entries"), describe(entries));
  listed = JSON.stringify(entries);
}

dropAll.addEventListener("click", () => drop(dropAll, "/api/cache"));
keepFresh(refresh);
