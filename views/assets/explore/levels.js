// Drilling down and rolling up, along date grains and the table's hierarchies.

import { typeOf } from "./state.js";

/** @import {Table, Value} from "../lib/api.js" */
/** @import {Dimension, State} from "./state.js" */
/** @typedef {[dimension: number, value: Value][]} Picks */

/** Weeks straddle months, so no drill leads to them. */
const LADDER = ["hour", "day", "month", "quarter", "year"];

/**
 * The next level, if there is one.
 * @param {Table} table
 * @param {Dimension} dimension
 * @param {1 | -1} step 1 is coarser.
 * @returns {Dimension | undefined}
 */
function neighbour(table, { column, grain }, step) {
  if (grain) {
    const next = grain === "week" ? (step > 0 ? "month" : "day") : LADDER[LADDER.indexOf(grain) + step];
    return !next || (next === "hour" && typeOf(table, column) === "date") ? undefined : { column, grain: next };
  }
  const chains = table.hierarchies.filter((levels) => levels.includes(column));
  const next = chains.map((levels) => levels[levels.indexOf(column) + step]).find(Boolean);
  return next ? { column: next } : undefined;
}

/**
 * @param {Dimension} a
 * @param {Dimension} b
 */
export const isSame = (a, b) => a.column === b.column && a.grain === b.grain;

/**
 * The first of some dimensions that would tell something new.
 * @param {State} state
 * @param {Dimension[]} candidates
 */
export function unused({ table, dimensions, filters }, candidates) {
  const pinned = filters.filter(({ test, values }) => test === "in" && values.length === 1);
  const taken = [...dimensions, ...pinned].map(({ column }) => column);
  // What a column decides is fixed along with it.
  const above = table.hierarchies.flatMap((levels) => {
    const lowest = levels.findIndex((level) => taken.includes(level));
    return lowest < 0 ? [] : levels.slice(lowest);
  });
  return candidates.find(({ column }) => !taken.includes(column) && !above.includes(column));
}

/**
 * Keeps only the picked values, and looks inside them: one level finer, or else by another column.
 * @param {State} state
 * @param {Picks} picks
 * @param {Dimension[]} suggestions
 * @returns {Partial<State>}
 */
export function drillDown(state, picks, suggestions) {
  const next = { ...state, dimensions: [...state.dimensions], filters: [...state.filters] };
  for (const [at, value] of picks) {
    const dimension = state.dimensions[at];
    if (next.filters.some((filter) => filter.drilled === at && isSame(filter, dimension))) continue;
    next.filters.push({ ...dimension, test: "in", values: [value], drilled: at });
    const finer = neighbour(state.table, dimension, -1);
    const isFree = finer && !next.dimensions.some((each) => isSame(each, finer));
    next.dimensions[at] = (isFree ? finer : unused(next, suggestions)) ?? dimension;
  }
  return { dimensions: next.dimensions, filters: next.filters };
}

/**
 * Undoes the last drill. Without one, makes the last dimension coarser, or drops it.
 * @param {State} state
 * @returns {Partial<State>}
 */
export function rollUp({ table, dimensions, filters }) {
  const drill = filters.findLast(({ drilled }) => drilled !== undefined && drilled in dimensions);
  if (drill) {
    const { column, grain, drilled = 0 } = drill;
    return {
      dimensions: dimensions.with(drilled, { column, grain }),
      filters: filters.filter((each) => each !== drill),
    };
  }
  const [others, last] = [dimensions.slice(0, -1), dimensions[dimensions.length - 1]];
  const coarser = neighbour(table, last, 1);
  return { dimensions: coarser && !others.some((each) => isSame(each, coarser)) ? [...others, coarser] : others };
}
