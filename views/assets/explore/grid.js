// An answer laid out in rows and columns, which is what every table and chart is drawn from.

import { isNumeric, isTemporal } from "../lib/format.js";
import { firstRows } from "../lib/sql.js";
import { crossSql, isOrdered, pageSql, termsOf } from "./query.js";

/** @import {Answer, Value} from "../lib/api.js" */
/** @import {Field} from "./query.js" */
/** @import {State} from "./state.js" */
/**
 * @typedef {{keys: Value[], totals?: Value[]}} Heading Of a row or a column.
 *
 * @typedef {object} Grid
 * @property {string} chart
 * @property {Field[]} down The dimensions of the rows.
 * @property {Field} [across] The dimension of the columns. Without one there is a single column.
 * @property {Field[]} measures
 * @property {Heading[]} rows
 * @property {Heading[]} columns
 * @property {Value[][][]} cells By row, column and measure.
 * @property {Value[]} [totals]
 * @property {number} offset How many rows come before these.
 * @property {number} rowCount In the whole answer. Infinity if it is only known that there are more.
 * @property {number} columnCount
 */

const OWN_SQL_ROWS = 1000;

/**
 * As much as each kind of chart can show and still be read.
 * @param {string} chart
 * @param {Field[]} dimensions
 */
function limitsOf(chart, dimensions) {
  const bars = dimensions.length > 0 && isOrdered(dimensions[0]) ? 60 : 20;
  const rows = { bar: bars, line: 2000, heat: 60 }[chart] ?? 100;
  return { rows, columns: chart === "bar" || chart === "line" ? 12 : 40 };
}

/**
 * The chart that is asked for, if the answer has the shape for it.
 * @param {string | undefined} chart
 * @param {Field[]} dimensions
 * @param {Field[]} measures
 */
function chartFor(chart, dimensions, measures) {
  const natural = dimensions.length > 0 && isTemporal(dimensions[0].type) ? "line" : "bar";
  return possibleCharts(dimensions, measures).find((each) => each === (chart ?? natural)) ?? "table";
}

/**
 * @param {Field[]} dimensions
 * @param {Field[]} measures
 */
export function possibleCharts(dimensions, measures) {
  const canPlot = measures.some(({ type }) => isNumeric(type));
  return [
    "table",
    ...(dimensions.length > 0 && canPlot ? ["bar", "line"] : []),
    ...(dimensions.length > 1 && canPlot ? ["heat"] : []),
    ...(dimensions.length > 1 && measures.length > 0 ? ["pivot"] : []),
  ];
}

/**
 * The query to run, and how to lay out its answer.
 * @param {State} state
 * @returns {{sql: string, layOut: (answer: Answer) => Grid}}
 */
export function plan(state) {
  if (state.sql !== undefined) {
    return { sql: firstRows(state.sql, OWN_SQL_ROWS + 1), layOut: (answer) => anyGrid(answer, state.chart) };
  }
  const { dimensions, measures } = termsOf(state);
  const chart = chartFor(state.chart, dimensions, measures);
  const limits = limitsOf(chart, dimensions);
  const offset = state.page * limits.rows;
  if (chart !== "table" && dimensions.length > 1) {
    return {
      sql: crossSql(state, limits),
      layOut: ({ rows }) => ({ ...crossGrid(rows, dimensions, measures), chart, offset }),
    };
  }
  return {
    sql: pageSql(state, limits.rows),
    layOut: ({ rows }) => ({
      ...flatGrid(rows, dimensions, measures),
      chart,
      offset,
      rowCount: Number(rows[0]?.at(-1) ?? 0),
    }),
  };
}

/**
 * @param {Value[][]} rows
 * @param {Field[]} down
 * @param {Field[]} measures
 */
const flatGrid = (rows, down, measures) => ({
  down,
  measures,
  rows: rows.map((row) => ({ keys: row.slice(0, down.length) })),
  columns: [{ keys: [] }],
  cells: rows.map((row) => [row.slice(down.length, down.length + measures.length)]),
  columnCount: 1,
});

/**
 * Reads the answer to `crossSql`.
 * @param {Value[][]} answer
 * @param {Field[]} dimensions
 * @param {Field[]} measures
 */
function crossGrid(answer, dimensions, measures) {
  const [down, width] = [dimensions.slice(0, -1), measures.length];
  const lines = answer.map((values) => {
    /** @param {number} count */
    const take = (count) => values.splice(0, count);
    /** @param {number} keys */
    const heading = (keys) => ({ keys: take(keys), totals: take(width), count: Number(take(1)) });
    return { row: heading(down.length), column: heading(1), totals: take(width), cell: take(width) };
  });
  const rows = [...Map.groupBy(lines, ({ row }) => JSON.stringify(row.keys)).values()];
  return {
    down,
    across: dimensions.at(-1),
    measures,
    rows: rows.map(([{ row }]) => row),
    columns: rows[0]?.map(({ column }) => column) ?? [],
    cells: rows.map((row) => row.map(({ cell }) => cell)),
    totals: lines[0]?.totals,
    rowCount: lines[0]?.row.count ?? 0,
    columnCount: lines[0]?.column.count ?? 0,
  };
}

/**
 * Lays out the answer to any statement. Its last numbers are taken for measures, as long as the
 * columns before them tell the rows apart. It has no totals, since nothing says that its numbers add up.
 * @param {Answer} answer
 * @param {string} [wanted]
 * @returns {Grid}
 */
export function anyGrid({ columns: headings, rows: all }, wanted) {
  const lines = all.slice(0, OWN_SQL_ROWS);
  const columns = headings.map((column, at) => {
    const isDays = column.type === "timestamp" && lines.every((line) => /T00:00:00Z$|^null$/.test(String(line[at])));
    return isDays ? { ...column, grain: "day" } : column;
  });
  /** @type {(line: Value[], from: number, to: number) => string} */
  const keyOf = (line, from, to) => JSON.stringify(line.slice(from, to));
  let keys = Math.max(1, columns.findLastIndex(({ type }) => !isNumeric(type)) + 1);
  while (keys < columns.length && new Set(lines.map((line) => keyOf(line, 0, keys))).size < lines.length) keys++;
  const [dimensions, measures] = [columns.slice(0, keys), columns.slice(keys)];
  const chart = chartFor(wanted ?? (keys > 2 || lines.length < 2 ? "table" : undefined), dimensions, measures);
  // A query need not have an order, but a line through time must.
  if (chart === "line" && isTemporal(columns[0].type)) lines.sort(([a], [b]) => String(a).localeCompare(String(b)));
  const limits = limitsOf(chart, dimensions);
  /** @param {number} count */
  const extent = (count) => ({
    chart,
    offset: 0,
    rowCount: all.length > lines.length ? Number.POSITIVE_INFINITY : count,
  });
  if (chart === "table" || keys === 1) {
    const kept = chart === "table" ? lines : lines.slice(0, limits.rows);
    return { ...flatGrid(kept, dimensions, measures), ...extent(lines.length) };
  }
  const rows = [...Map.groupBy(lines, (line) => keyOf(line, 0, keys - 1)).values()];
  const series = [...new Set(lines.map((line) => line[keys - 1]))];
  const [keptRows, keptSeries] = [rows.slice(0, limits.rows), series.slice(0, limits.columns)];
  /** @type {(row: Value[][], key: Value) => Value[]} */
  const cell = (row, key) => row.find((line) => line[keys - 1] === key)?.slice(keys) ?? measures.map(() => null);
  return {
    down: dimensions.slice(0, -1),
    across: dimensions.at(-1),
    measures,
    rows: keptRows.map(([line]) => ({ keys: line.slice(0, keys - 1) })),
    columns: keptSeries.map((key) => ({ keys: [key] })),
    cells: keptRows.map((row) => keptSeries.map((key) => cell(row, key))),
    columnCount: series.length,
    ...extent(rows.length),
  };
}

/**
 * The dimensions' values at a row, a column or both.
 * @param {Grid} grid
 * @param {number | undefined} row
 * @param {number | undefined} column
 * @returns {import("./levels.js").Picks}
 */
export function picksAt({ rows, columns, down }, row, column) {
  /** @type {(heading: Heading | undefined, first: number) => [number, Value][]} */
  const picks = (heading, first) => heading?.keys.map((key, at) => [first + at, key]) ?? [];
  return [...picks(rows[row ?? -1], 0), ...picks(columns[column ?? -1], down.length)];
}
