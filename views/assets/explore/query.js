// The SQL of what Explore shows. The server sorts and cuts, so a page never holds more than it draws.

import { isNumeric, isTemporal } from "../lib/format.js";
import { identifier, literal } from "../lib/sql.js";
import { after } from "./periods.js";
import { AGGREGATES, typeOf } from "./state.js";

/** @import {Column, Table, Value} from "../lib/api.js" */
/** @import {Dimension, Filter, Measure, State} from "./state.js" */
/**
 * @typedef {Column & {grain?: string, adds?: boolean}} Field A column of the answer. `adds` if its parts sum to its total.
 * @typedef {Field & {sql: string, key?: string}} Term `key` is what a dimension is grouped by.
 */

/**
 * @param {Table} table
 * @param {Dimension} dimension
 * @returns {Term}
 */
function dimensionTerm(table, { column, grain }) {
  const [type, name] = [typeOf(table, column), identifier(column)];
  if (!grain || (grain === "day" && type === "date")) return { name: column, type, grain, sql: name, key: name };
  // The cast stays out of the key, so that a view by day can serve the months.
  const key = `date_trunc('${grain}', ${name})`;
  const period = { name: `${column} (${grain})`, grain, key };
  return grain === "hour" ? { ...period, type, sql: key } : { ...period, type: "date", sql: `CAST(${key} AS date)` };
}

/**
 * @param {Table} table
 * @param {Measure} measure
 * @returns {Term}
 */
function measureTerm(table, { aggregate, column }) {
  if (!column) return { name: "Number of facts", type: "bigint", sql: "count(*)", adds: true };
  const name = identifier(column);
  return {
    name: `${AGGREGATES[aggregate]} of ${column}`,
    type: { count: "bigint", distinct: "bigint", avg: "double" }[aggregate] ?? typeOf(table, column),
    sql: aggregate === "distinct" ? `count(DISTINCT ${name})` : `${aggregate}(${name})`,
    adds: aggregate === "count" || aggregate === "sum",
  };
}

/** @param {State} state */
export const termsOf = ({ table, dimensions, measures }) => ({
  dimensions: dimensions.map((dimension) => dimensionTerm(table, dimension)),
  measures: measures.map((measure) => measureTerm(table, measure)),
});

/**
 * Whether a dimension's values have an order of their own, which a chart should keep.
 * @param {Field} field
 */
export const isOrdered = ({ type }) => isTemporal(type) || isNumeric(type);

/**
 * @param {Table} table
 * @param {Filter} filter
 */
function condition(table, { column, test, values, grain }) {
  const [type, name] = [typeOf(table, column), identifier(column)];
  /** @param {Value} value */
  const sql = (value) => literal(value, type);
  /** @type {(start: Value, grain: string) => string} */
  const beforeNext = (start, grain) => {
    const end = after(start, grain);
    return end ? `< ${sql(end)}` : "IS NOT NULL";
  };
  const [from, to = null] = values;
  if (test === "contains") return `strpos(lower(${name}), lower(${literal(from, "text")})) > 0`;
  if (test === "between") {
    const upTo = to !== null && (type === "timestamp" ? beforeNext(to, "day") : `<= ${sql(to)}`);
    const ends = [from !== null && `>= ${sql(from)}`, upTo].filter(Boolean);
    return ends.map((end) => `${name} ${end}`).join(" AND ") || "TRUE";
  }
  const present = values.filter((value) => value !== null);
  const among = present.length > 1 ? `IN (${present.map(sql).join(", ")})` : `= ${sql(present[0])}`;
  // A period is a range of the column itself, which is what cached views can serve.
  const matches = grain
    ? present.map((start) => `${name} >= ${sql(start)} AND ${name} ${beforeNext(start, grain)}`)
    : present.slice(0, 1).map(() => `${name} ${among}`);
  if (values.includes(null)) matches.push(`${name} IS NULL`);
  const any = matches.join(" OR ");
  if (test === "in") return matches.length > 1 ? `(${any})` : any;
  return values.includes(null) ? `NOT (${any})` : `(NOT (${any}) OR ${name} IS NULL)`;
}

/**
 * @param {{table: Table, filters: Filter[]}} source
 * @param {string[]} outputs
 * @param {Term[]} dimensions
 */
function aggregate({ table, filters }, outputs, dimensions) {
  const clauses = [
    `SELECT ${outputs.join(", ")}`,
    `FROM ${identifier(table.name)}`,
    filters.length > 0 && `WHERE ${filters.map((filter) => condition(table, filter)).join("\n  AND ")}`,
    dimensions.length > 0 && `GROUP BY ${dimensions.map(({ key }) => key).join(", ")}`,
  ];
  return clauses.filter(Boolean).join("\n");
}

/**
 * The chosen order. Otherwise the largest come first, unless the values have an order of their own.
 * @param {State} state
 */
export function sortOf(state) {
  const { dimensions } = termsOf(state);
  const isByValue = dimensions.length > 0 && (isOrdered(dimensions[0]) || state.chart === "line");
  return state.sort ?? { at: isByValue ? 0 : dimensions.length, descending: !isByValue };
}

/**
 * What to order groups by: one output, then the keys, so that pages never overlap.
 * @param {{at: number, descending: boolean}} sort
 * @param {number} keys How many of the first outputs are keys.
 * @param {(at: number) => string} [name]
 */
function ordering({ at, descending }, keys, name = (at) => String(at + 1)) {
  const others = [...Array(keys).keys()].filter((key) => key !== at);
  return [descending ? `${name(at)} DESC NULLS LAST` : name(at), ...others.map((key) => name(key))].join(", ");
}

/**
 * The whole answer, as it is shown as SQL, saved and downloaded.
 * @param {State} state
 * @param {string[]} [more] Further outputs.
 */
export function wholeSql(state, more = []) {
  if (state.sql !== undefined) return state.sql;
  const { dimensions, measures } = termsOf(state);
  const outputs = [...dimensions, ...measures].map(({ sql, name }) =>
    sql === identifier(name) ? sql : `${sql} AS ${identifier(name)}`,
  );
  const order = dimensions.length ? `\nORDER BY ${ordering(sortOf(state), dimensions.length)}` : "";
  return aggregate(state, [...outputs, ...more], dimensions) + order;
}

const GROUP_COUNT = "count(*) OVER ()";

/**
 * A page of it. Each row ends with how many there are in all.
 * @param {State} state
 * @param {number} rows
 */
export const pageSql = (state, rows) => `${wholeSql(state, [GROUP_COUNT])}\nLIMIT ${rows} OFFSET ${rows * state.page}`;

/**
 * A page of the answer with its last dimension across. It has a row for every cell, in reading order:
 * the row's keys, totals and count of rows; the same of the column; the grand totals; the cell.
 * Each total is an aggregate of its own, so it is right for averages and distinct counts too.
 * @param {State} state
 * @param {{rows: number, columns: number}} limits
 */
export function crossSql(state, { rows, columns }) {
  const { dimensions, measures } = termsOf(state);
  const [down, across] = [dimensions.slice(0, -1), dimensions.slice(-1)];
  const { at, descending } = sortOf(state);
  const byColumn = at === down.length;
  const downSort = byColumn ? { at: 0, descending: false } : { at: at > down.length ? at - 1 : at, descending };
  const acrossSort = isOrdered(across[0]) ? { at: 0, descending: byColumn && descending } : { at: 1, descending: true };

  // The parts are named after the table, so that none can hide it.
  /** @param {string} part */
  const named = (part) => identifier(`${state.table.name} ${part}`);
  /** @type {(part: string, keys: Term[], cut?: string) => string} */
  const part = (part, keys, cut) => {
    const outputs = [...keys, ...measures].map(({ sql }) => sql).concat(cut ? [GROUP_COUNT] : []);
    const aliased = outputs.map((sql, at) => `${sql} AS "_${at}"`);
    return `${named(part)} AS (${aggregate(state, aliased, keys)} ${cut ?? ""})`;
  };
  const parts = [
    part("rows", down, `ORDER BY ${ordering(downSort, down.length)} LIMIT ${rows} OFFSET ${rows * state.page}`),
    part("columns", across, `ORDER BY ${ordering(acrossSort, 1)} LIMIT ${columns}`),
    part("total", []),
    part("cells", dimensions),
  ];
  /** @param {string} alias */
  const of = (alias) => (/** @type {number} */ at) => `${alias}."_${at}"`;
  const [r, c, x] = [of("r"), of("c"), of("x")];
  const matches = dimensions.map((_, at) => `(${x(at)} IS NOT DISTINCT FROM ${at < down.length ? r(at) : c(0)})`);
  return `WITH ${parts.join(",\n")}
SELECT r.*, c.*, t.*, ${measures.map((_, at) => x(dimensions.length + at)).join(", ")}
FROM ${named("rows")} r CROSS JOIN ${named("columns")} c CROSS JOIN ${named("total")} t
LEFT JOIN ${named("cells")} x ON ${matches.join(" AND ")}
ORDER BY ${ordering(downSort, down.length, r)}, ${ordering(acrossSort, 1, c)}`;
}

/**
 * A column's commonest values among those that contain some text, with their counts.
 * @param {Table} table
 * @param {string} column
 * @param {string} search
 * @param {number} rows
 */
export function valuesSql(table, column, search, rows) {
  const filters = search ? [{ column, test: "contains", values: [search] }] : [];
  return pageSql({ table, dimensions: [{ column }], measures: [{ aggregate: "count" }], filters, page: 0 }, rows);
}
