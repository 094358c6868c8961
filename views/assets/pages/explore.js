// Explore. The address bar holds the state: a control changes the address, and the page follows it.

import { showBuilder } from "../explore/builder.js";
import { anyGrid, plan } from "../explore/grid.js";
import { offerToKeep } from "../explore/keep.js";
import { drillDown } from "../explore/levels.js";
import { sortOf, termsOf, wholeSql } from "../explore/query.js";
import { clearResult, showResult } from "../explore/result.js";
import { fromAddress, toAddress } from "../explore/state.js";
import { openView, suggestDimensions, suggestMeasure } from "../explore/suggest.js";
import { call, execute, problemOf } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { remember } from "../lib/last-answer.js";
import { isQuery } from "../lib/sql.js";
import { watchQuery } from "../lib/watch.js";
import { acquit, blame, busy, complain, demoBadge, empty, notice, onSubmit, tableLink } from "../lib/widgets.js";

/** @import {Handles} from "../explore/numbers.js" */
/** @import {Dimension, State} from "../explore/state.js" */
/** @import {Answer, Problem, Table} from "../lib/api.js" */

const editor = byId("sql", HTMLTextAreaElement);
const message = byId("message");

/** @type {Table[] | undefined} */
let tables;
/** @type {State} */
let state;
let current = new AbortController();

/** @param {string} address */
function go(address) {
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  return follow();
}

/** @param {Partial<State>} changes Any but a new order or page leads away from a named view. */
function change(changes) {
  const isNewQuestion = ["dimensions", "measures", "filters", "sql"].some((key) => key in changes);
  const reset = isNewQuestion && { view: undefined, sort: undefined };
  return go(toAddress({ ...state, page: 0, ...reset, ...changes }));
}

/** @param {string} table */
const open = (table) => go(`/explore?${new URLSearchParams({ table })}`);

function title() {
  if (state.view || state.sql !== undefined) return state.view ?? "Your query";
  const [{ dimensions, measures }, list] = [termsOf(state), new Intl.ListFormat("en-GB")];
  const what = list.format(measures.map(({ name }, at) => (at ? name[0].toLowerCase() + name.slice(1) : name)));
  return dimensions.length ? `${what} by ${list.format(dimensions.map(({ name }) => name))}` : what;
}

/** @param {"Live" | "Loading" | "Stopped" | ""} status */
function showStatus(status) {
  fill(byId("live"), status);
  byId("live").className = `state ${{ Live: "good", Stopped: "bad", Loading: "pending", "": "" }[status]}`;
  byId("result").ariaBusy = String(status === "Loading");
  byId("actions", HTMLFieldSetElement).disabled = status !== "Live";
}

/** Ends the live query, and whatever else was started for the last address. */
function restart() {
  current.abort();
  current = new AbortController();
  fill(message);
  acquit(byId("editor"));
  return current.signal;
}

/** Reads the address, filling in what it leaves open, and shows that. */
async function follow() {
  const signal = restart();
  const query = new URLSearchParams(location.search);
  const name = query.get("table");
  try {
    /** @type {Table[]} */
    const known = tables ?? (await call("/api/tables"));
    tables = known;
    if (known.length === 0) {
      return stop("Nothing to explore yet", "Drop in a spreadsheet, and its chart is drawn here.", [
        "Make a table",
        "/new",
      ]);
    }
    const named = known.find((each) => each.name.toLowerCase() === name?.toLowerCase());
    const table = name === null || query.has("sql") ? (named ?? known[0]) : named;
    if (!table) throw new Error(`No table is named ${name}.`);
    const suggestions = await suggestDimensions(table);
    if (signal.aborted) return;
    state = fromAddress(query, table);
    if (state.sql === undefined && state.measures.length === 0) {
      const dimensions = state.dimensions.length ? state.dimensions : suggestions.slice(0, 1);
      state = {
        ...state,
        dimensions,
        measures: [suggestMeasure(table)],
        ...(state.view && openView(table, state.view)),
      };
      history.replaceState(null, "", toAddress(state));
    }
    [byId("start").hidden, byId("explore").hidden] = [true, false];
    showBuilder({ state, tables: known, suggestions, change, open });
    ask(suggestions, signal);
  } catch (error) {
    if (!signal.aborted) stop("This cannot be shown", problemOf(error).detail, ["Start again", "/explore"]);
  }
}

/** @param {Parameters<typeof empty>} reason */
function stop(...reason) {
  [byId("start").hidden, byId("explore").hidden] = [false, true];
  fill(byId("start"), h("div", { class: "card", role: "alert" }, empty(...reason)));
}

/**
 * @param {Dimension[]} suggestions
 * @param {AbortSignal} signal
 */
function ask(suggestions, signal) {
  const [whole, isBuilt] = [wholeSql(state), state.sql === undefined];
  editor.value = whole;
  document.title = `${title()} · smartviews`;
  fill(byId("title"), title());
  fill(byId("subject"), isBuilt && [tableLink(state.table.name), demoBadge(state.table.name)]);
  if (!isQuery(whole)) {
    showStatus("");
    clearResult();
    return fill(
      message,
      notice("warn", "This statement is not a query, and may write. It runs only if you press Run."),
    );
  }

  // The last answer stays in view while the next one loads, and a drill there is into that one.
  const asked = state;
  const { sql, layOut } = plan(asked);
  /** @type {Handles} */
  const handles = {
    drill: (picks) => change(drillDown(asked, picks, suggestions)),
    sort: sortOf(state),
    onSort: (sort) => change({ sort }),
  };
  const means = isBuilt && { handles, turn: (/** @type {number} */ pages) => change({ page: state.page + pages }) };
  /** @param {Answer} answer */
  const onAnswer = (answer) => {
    if (byId("live").textContent === "Stopped") fill(message);
    showStatus("Live");
    remember(whole, answer);
    const read = answer.asOf.map(({ table, facts }) => [tableLink(table), counted(facts, "fact"), demoBadge(table)]);
    fill(byId("subject"), ...read.map((parts) => parts.map((part) => part && h("span", {}, part))));
    showResult(layOut(answer), answer, { sql: whole, ...means });
  };
  /** @param {Problem} problem */
  const onProblem = ({ detail, status }) => {
    showStatus("Stopped");
    clearResult();
    if (status === 400 && !isBuilt) blame(editor, detail);
    else complain(message, detail);
  };
  showStatus("Loading");
  watchQuery(sql, signal, onAnswer, onProblem);
}

/** Runs what is in the editor. Only here, for a click, can a statement write. */
async function run() {
  const sql = editor.value;
  if (isQuery(sql)) return sql === wholeSql(state) ? follow() : change({ sql, chart: undefined });
  const answer = await execute(sql);
  restart();
  showStatus("");
  tables = undefined;
  fill(byId("title"), "Your statement");
  for (const id of ["subject", "trail"]) fill(byId(id));
  fill(message, answer.effect && notice("good", `${answer.effect.command} is done.`));
  showResult(anyGrid(answer, "table"), answer, {});
}

onSubmit(byId("editor", HTMLFormElement), () =>
  busy(byId("run"), run, (error) => blame(editor, problemOf(error).detail)),
);
for (const choice of byId("charts").querySelectorAll("input")) {
  choice.addEventListener("change", () => change({ chart: choice.value }));
}
offerToKeep(
  () => ({ sql: wholeSql(state), title: title() }),
  async (view) => {
    tables = undefined;
    await change({ view });
    fill(message, notice("good", `Saved as the named view ${view}.`));
  },
);
// On a phone the chart comes first.
byId("panel", HTMLDetailsElement).open = matchMedia("(min-width: 60rem)").matches;
addEventListener("popstate", follow);
follow();
