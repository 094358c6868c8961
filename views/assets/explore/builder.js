// The controls that choose the table, the dimensions, the measures and the filters.

import { byId, fill, h, icon } from "../lib/dom.js";
import { isTemporal } from "../lib/format.js";
import { button, removeButton, select } from "../lib/widgets.js";
import { editFilter, inWords } from "./filters.js";
import { isSame, rollUp, unused } from "./levels.js";
import { AGGREGATES, canAggregate, columnsOf, grainsOf, typeOf } from "./state.js";
import { openView, suggestMeasure } from "./suggest.js";

/** @import {Table} from "../lib/api.js" */
/** @import {Child} from "../lib/dom.js" */
/** @import {Dimension, Measure, State} from "./state.js" */
/**
 * @typedef {object} Session
 * @property {State} state
 * @property {Table[]} tables
 * @property {Dimension[]} suggestions
 * @property {(changes: Partial<State>) => void} change
 * @property {(table: string) => void} open Starts afresh.
 */

/**
 * @param {{name: string}[]} things
 * @returns {[string, string][]}
 */
const byName = (things) => things.map(({ name }) => [name, name]);

/** @type {(title: string, ...content: (Child | Child[])[]) => HTMLElement} */
const group = (title, ...content) => h("fieldset", { class: "group" }, h("legend", {}, title), ...content);

/** @type {(text: string, onclick: () => void) => HTMLElement} */
const adder = (text, onclick) => button([icon("plus"), text], onclick, { class: "quiet add", "data-key": text });

/** @param {Session} session */
function dimensionControls({ state, suggestions, change }) {
  const { table, dimensions } = state;
  /** @param {Dimension[]} all */
  const set = (all) => {
    // Once the dimensions are rearranged, what was drilled into stays as ordinary filters.
    const filters = state.filters.map((filter) => ({ ...filter, drilled: undefined }));
    change({ dimensions: all.filter((a, at) => all.findIndex((b) => isSame(a, b)) === at), filters });
  };
  /** @param {string} column */
  const fresh = (column) => ({ column, grain: isTemporal(typeOf(table, column)) ? "month" : undefined });
  const rows = dimensions.map(({ column, grain = "" }, at) => {
    /** @param {Dimension} dimension */
    const replace = (dimension) => {
      // Choosing one that is there already swaps the two.
      const swapped = dimensions.map((each) => (isSame(each, dimension) ? dimensions[at] : each));
      set(swapped.with(at, dimension));
    };
    /** @type {[string, string][]} */
    const grains = grainsOf(typeOf(table, column)).map((each) => [each, each]);
    return h(
      "div",
      { class: "joined" },
      select(`Group ${at + 1}`, byName(columnsOf(table)), column, (name) => replace(fresh(name))),
      grains.length > 0 &&
        select(`Period of group ${at + 1}`, [...grains, ["", "exact"]], grain, (each) =>
          replace({ column, grain: each || undefined }),
        ),
      removeButton(`Remove the group ${column}`, () => set(dimensions.toSpliced(at, 1))),
    );
  });
  const next = unused(state, [...suggestions, fresh("_time")]);
  return group("Group by", rows, next && adder("Add a group", () => set([...dimensions, next])));
}

/** @param {Session} session */
function measureControls({ state: { table, measures }, change }) {
  const rows = measures.map(({ aggregate, column = "" }, at) => {
    /** @param {string} aggregate */
    const fitting = (aggregate) => columnsOf(table).filter(({ type }) => canAggregate(aggregate, type));
    /** @type {(aggregate: string, column: string | undefined) => void} */
    const replace = (aggregate, column) => change({ measures: measures.with(at, { aggregate, column }) });
    /** @param {string} aggregate */
    const reaggregate = (aggregate) => {
      const names = fitting(aggregate).map(({ name }) => name);
      const kept = [column, suggestMeasure(table).column ?? "", ...names].find((name) => names.includes(name));
      replace(aggregate, aggregate === "count" ? undefined : kept);
    };
    const aggregates = Object.entries(AGGREGATES).filter(([each]) => fitting(each).length > 0);
    const columns = byName(fitting(aggregate));
    if (aggregate === "count") columns.unshift(["", "facts"]);
    return h(
      "div",
      { class: "joined" },
      select(`Measure ${at + 1}`, aggregates, aggregate, reaggregate),
      select(`Column of measure ${at + 1}`, columns, column, (name) => replace(aggregate, name || undefined)),
      measures.length > 1 &&
        removeButton(`Remove measure ${at + 1}`, () => change({ measures: measures.toSpliced(at, 1) })),
    );
  });
  const { column } = suggestMeasure(table);
  /** @type {Measure[]} */
  const usual = [
    { aggregate: "count" },
    ...(column ? ["sum", "avg", "max"].map((aggregate) => ({ aggregate, column })) : []),
  ];
  const next = [...usual, ...columnsOf(table).map(({ name }) => ({ aggregate: "distinct", column: name }))].find(
    (a) => !measures.some((b) => a.aggregate === b.aggregate && a.column === b.column),
  );
  return group("Measure", rows, next && adder("Add a measure", () => change({ measures: [...measures, next] })));
}

/** @param {Session} session */
function filterControls({ state: { table, filters }, suggestions, change }) {
  const rows = filters.map((filter, at) => {
    const words = inWords(table, filter);
    const start = filter.grain ? { column: filter.column } : filter;
    const edit = () => editFilter(table, start, (changed) => change({ filters: filters.with(at, changed) }));
    return h(
      "div",
      { class: "joined" },
      button(words, edit, { class: "filter", title: "Change the filter" }),
      removeButton(`Remove the filter ${words}`, () => change({ filters: filters.toSpliced(at, 1) })),
    );
  });
  const add = () => editFilter(table, suggestions[0], (filter) => change({ filters: [...filters, filter] }));
  return group("Filter", rows, adder("Add a filter", add));
}

/** @param {Session} session */
export function showBuilder(session) {
  const { state, tables, change, open } = session;
  const { table, view = "" } = state;
  /** @type {[string, string][]} */
  const names = tables.map(({ name }) => [name, name.startsWith("demo_") ? `${name} (generated)` : name]);
  /** @param {string} name */
  const pickView = (name) => (name ? change(openView(table, name)) : open(table.name));
  const ownSql = [
    h("p", { class: "hint" }, "This answer comes from the SQL below."),
    button("Choose groups and measures", () => open(table.name)),
  ];
  fill(
    byId("builder"),
    group("Table", select("Table", names, table.name, open)),
    table.views.length > 0 &&
      group("Named view", select("Named view", [["", "None"], ...byName(table.views)], view, pickView)),
    state.sql === undefined ? [dimensionControls(session), measureControls(session), filterControls(session)] : ownSql,
  );

  const canRollUp = state.sql === undefined && state.dimensions.length > 0;
  const drills = state.filters.filter(({ drilled }) => drilled !== undefined);
  const trail = drills.map((filter) => h("span", { class: "chip" }, inWords(table, filter)));
  const hint = h("span", { class: "hint" }, "Click a bar, a point or a value to drill down.");
  const up = button([icon("up"), "Roll up"], () => change(rollUp(state)), { "data-key": "up" });
  fill(byId("trail"), canRollUp && [up, ...(trail.length ? trail : [hint])]);
}
