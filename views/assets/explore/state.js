// What Explore shows, and its form in the address bar. An address can come from anyone, so what it
// holds is checked here before it gets near SQL.

import { isNumeric, isTemporal } from "../lib/format.js";

/** @import {Column, Table, Value} from "../lib/api.js" */
/**
 * @typedef {{column: string, grain?: string}} Dimension
 * @typedef {{aggregate: string, column?: string}} Measure Without a column, it counts facts.
 *
 * @typedef {object} Filter
 * @property {string} column
 * @property {string} test One of `TESTS`.
 * @property {Value[]} values For `between` the two ends, of which null is open.
 * @property {string} [grain] The values are then the first days of periods.
 * @property {number} [drilled] The place of the dimension that it was drilled from.
 *
 * @typedef {object} State
 * @property {Table} table
 * @property {Dimension[]} dimensions
 * @property {Measure[]} measures
 * @property {Filter[]} filters
 * @property {string} [chart] Without it, the answer's shape decides.
 * @property {{at: number, descending: boolean}} [sort] `at` counts the dimensions, then the measures.
 * @property {number} page
 * @property {string} [sql] The user's own statement, in place of the dimensions, measures and filters.
 * @property {string} [view] The named view that it came from.
 */

const CHARTS = ["bar", "line", "heat", "pivot", "table"];

/** @type {Record<string, string>} */
export const TESTS = { in: "is one of", out: "is not one of", between: "is between", contains: "contains" };

/** @type {Record<string, string>} */
export const AGGREGATES = {
  count: "Count",
  sum: "Sum",
  avg: "Average",
  min: "Minimum",
  max: "Maximum",
  distinct: "Distinct count",
};

/**
 * @param {Table} table
 * @returns {Column[]}
 */
export const columnsOf = (table) => [
  ...table.columns,
  { name: "_time", type: "timestamp" },
  { name: "_writer", type: "address" },
];

/**
 * @param {Table} table
 * @param {string | undefined} name
 */
export function typeOf(table, name) {
  const column = columnsOf(table).find((each) => each.name === name);
  if (!column) throw new Error(`The table ${table.name} has no column ${name}.`);
  return column.type;
}

/**
 * From the coarsest.
 * @param {string} type
 */
export const grainsOf = (type) =>
  isTemporal(type) ? ["year", "quarter", "month", "week", "day", ...(type === "date" ? [] : ["hour"])] : [];

/**
 * @param {string} aggregate
 * @param {string} type
 */
export const canAggregate = (aggregate, type) => isNumeric(type) || !["sum", "avg"].includes(aggregate);

/**
 * Splits `month:sailed`. A name that has a colon of its own always gets a prefix, if only an empty one.
 * @param {string} text
 */
function split(text) {
  const colon = text.indexOf(":");
  return [text.slice(0, Math.max(colon, 0)) || undefined, text.slice(colon + 1)];
}

/** @param {State} state */
export function toAddress({ table, dimensions, measures, filters, chart, sort, page, sql, view }) {
  const query = new URLSearchParams({ table: table.name });
  if (view) query.set("view", view);
  if (sql === undefined) {
    for (const { column, grain = "" } of dimensions) {
      query.append("by", grain || column.includes(":") ? `${grain}:${column}` : column);
    }
    for (const { aggregate, column = "" } of measures) query.append("measure", `${aggregate}:${column}`);
    for (const filter of filters) query.append("where", JSON.stringify(filter));
  } else {
    query.set("sql", sql);
  }
  if (chart) query.set("chart", chart);
  if (sort) query.set("sort", `${sort.descending ? "-" : ""}${sort.at + 1}`);
  if (page) query.set("page", String(page + 1));
  return `/explore?${String(query).replaceAll("%3A", ":")}`;
}

/**
 * @param {URLSearchParams} query
 * @param {Table} table
 * @returns {State}
 */
export function fromAddress(query, table) {
  /** @param {{column: string, grain?: string}} part */
  const hasItsGrain = ({ column, grain }) => [undefined, ...grainsOf(typeOf(table, column))].includes(grain);
  const dimensions = query.getAll("by").map((text) => {
    const [grain, column = ""] = split(text);
    return { column, grain };
  });
  const measures = query.getAll("measure").map((text) => {
    const [aggregate = "", column] = split(text);
    return { aggregate, column: column || undefined };
  });
  /** @type {Filter[]} */
  const filters = query.getAll("where").map((text) => JSON.parse(text));
  const isSound =
    [...dimensions, ...filters].every(hasItsGrain) &&
    filters.every(({ test, values }) => Object.hasOwn(TESTS, test) && Array.isArray(values) && values.length > 0) &&
    measures.every(({ aggregate, column }) =>
      column ? Object.hasOwn(AGGREGATES, aggregate) && typeOf(table, column) : aggregate === "count",
    );
  if (!isSound) throw new Error("The address asks for a grain, measure or filter that does not exist.");

  /** @param {string} name */
  const whole = (name) => Number.parseInt(query.get(name) ?? "", 10) || 0;
  const at = Math.abs(whole("sort")) - 1;
  return {
    table,
    dimensions,
    measures,
    filters,
    chart: CHARTS.find((chart) => chart === query.get("chart")),
    sort: at >= 0 && at < dimensions.length + measures.length ? { at, descending: whole("sort") < 0 } : undefined,
    page: Math.max(0, whole("page") - 1),
    sql: query.get("sql") ?? undefined,
    view: query.get("view") ?? undefined,
  };
}
