// What a chart needs and an answer lacks: the periods without facts, and the series that were cut off.

import { isTemporal } from "../lib/format.js";
import { after } from "./periods.js";
import { isOrdered } from "./query.js";

/** @import {Value} from "../lib/api.js" */
/** @import {Grid} from "./grid.js" */

/** @type {Record<string, number>} */
const MAX_PERIODS = { bar: 240, heat: 120, line: 4000 };

/**
 * Whether the rows lie along one scale, of time or of numbers.
 * @param {Grid} grid
 */
export const hasScale = ({ down }) => down.length === 1 && isOrdered(down[0]);

/**
 * Where the rows lie on that scale.
 * @param {Grid} grid
 */
export const positions = ({ down, rows }) =>
  rows.map(({ keys }) => (isTemporal(down[0].type) ? Date.parse(String(keys[0])) : Number(keys[0])));

/**
 * @param {Grid} grid
 * @param {number[]} order Places of rows.
 */
const rearranged = (grid, order) => ({
  ...grid,
  rows: order.map((at) => grid.rows[at]),
  cells: order.map((at) => grid.cells[at]),
});

/**
 * With an empty row for each period that the rows pass over, unless those are too many to draw.
 * @param {Grid} grid
 * @param {string} grain
 */
function withEveryPeriod(grid, grain) {
  const [rows, cells] = [grid.rows.slice(0, 1), grid.cells.slice(0, 1)];
  const nothing = grid.columns.map(() => grid.measures.map(() => null));
  for (let at = 1; at < grid.rows.length; at++) {
    const [last, next] = [at - 1, at].map((row) => grid.rows[row].keys[0]);
    let period = last !== null && next !== null && after(last, grain);
    for (; period && period < String(next); period = after(period, grain)) {
      if (rows.length >= MAX_PERIODS[grid.chart]) return grid;
      rows.push({ keys: [period] });
      cells.push(nothing);
    }
    rows.push(grid.rows[at]);
    cells.push(grid.cells[at]);
  }
  return { ...grid, rows, cells };
}

/**
 * The rows as a chart has them. A line runs along its scale however the table is sorted, and has
 * no place for a row without a value.
 * @param {Grid} grid
 * @param {{at: number, descending: boolean}} [sort] Only a built query has one. Another may skip periods on purpose.
 * @returns {Grid}
 */
export function plotted(grid, sort) {
  if (!(grid.chart in MAX_PERIODS) || !hasScale(grid)) return grid;
  const { grain } = grid.down[0];
  if (grid.chart !== "line") return grain && sort?.at === 0 && !sort.descending ? withEveryPeriod(grid, grain) : grid;
  const places = positions(grid);
  const order = [...places.keys()].filter((at) => grid.rows[at].keys[0] !== null).sort((a, b) => places[a] - places[b]);
  // In another order, a period that is not here may be on another page.
  const isUnbroken = sort && (sort.at === 0 || grid.rows.length === grid.rowCount);
  return grain && isUnbroken ? withEveryPeriod(rearranged(grid, order), grain) : rearranged(grid, order);
}

/**
 * @param {Value} total
 * @param {Value[]} parts Decimals have as many places as the total.
 * @param {string} type
 * @returns {Value} Null if nothing is left.
 */
function remainder(total, parts, type) {
  if (total === null) return null;
  if (type === "double") {
    const rest = parts.map(Number).reduce((left, part) => left - part, Number(total));
    // What rounding leaves over is not a value.
    return Math.abs(rest) > 1e-12 * Math.abs(Number(total)) ? Number(rest.toPrecision(12)) : null;
  }
  const units = [total, ...parts].map((value) => BigInt(String(value ?? 0).replace(".", "")));
  const rest = units.reduce((left, part) => left - part);
  if (rest === 0n) return null;
  const places = String(total).split(".")[1]?.length ?? 0;
  const digits = String(rest < 0 ? -rest : rest).padStart(places + 1, "0");
  return (rest < 0 ? "-" : "") + (places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits);
}

/**
 * With one more column, without a key, for those that were cut off. A stacked bar is then as long as its total.
 * @param {Grid} grid
 * @param {number} measure
 * @returns {Grid}
 */
export function withTheRest(grid, measure) {
  const { chart, rows, columns, columnCount, measures } = grid;
  if (chart !== "bar" || !measures[measure].adds || columns.length === columnCount) return grid;
  const cells = grid.cells.map((row, r) => {
    const parts = row.map((cell) => cell[measure]);
    const rest = remainder(rows[r].totals?.[measure] ?? null, parts, measures[measure].type);
    return [...row, measures.map((_, at) => (at === measure ? rest : null))];
  });
  return { ...grid, columns: [...columns, { keys: [] }], cells };
}
