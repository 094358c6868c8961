// Finds what is worth charting in a table, for someone who has not said.

import { read } from "../lib/api.js";
import { isNumeric, isTemporal } from "../lib/format.js";
import { identifier } from "../lib/sql.js";

/** @import {Table, View} from "../lib/api.js" */
/** @import {Dimension, Measure, State} from "./state.js" */

const SAMPLED_FACTS = 10_000;
const SAMPLED_COLUMNS = 40;
/** More groups than this make a poor first chart. */
const FEW = 30;
const DAY_MS = 86_400_000;
/** Names of quantities that add up, the likeliest to matter first. */
const AMOUNTS = [/revenue|sales|amount|total|value/i, /cost|fare|spen[dt]|profit/i, /quantity|qty|units/i];

/**
 * The table's columns as dimensions, the most telling first: a few categories, then time, then the rest.
 * @param {Table} table
 * @returns {Promise<Dimension[]>}
 */
export async function suggestDimensions(table) {
  // No view can serve the sample, so it is taken again only once the table has about doubled.
  const key = JSON.stringify([table.address, table.columns, table.facts.toString(2).length]);
  if (!sessionStorage[key]) sessionStorage[key] = JSON.stringify(await rankColumns(table));
  return JSON.parse(sessionStorage[key]);
}

/** @param {Table} table */
async function rankColumns(table) {
  const columns = table.columns.slice(0, SAMPLED_COLUMNS);
  const probes = columns.flatMap(({ name, type }) => {
    const column = identifier(name);
    return [
      `count(DISTINCT ${column})`,
      ...["min", "max"].map((end) => (isTemporal(type) ? `${end}(${column})` : "0")),
    ];
  });
  const sample = `SELECT * FROM ${identifier(table.name)} LIMIT ${SAMPLED_FACTS}`;
  const { rows } = await read(`SELECT ${probes.map((sql, at) => `${sql} AS "_${at}"`).join(", ")} FROM (${sample})`);
  const ranked = columns.map(({ name, type }, at) => {
    const [distinct, first, last] = rows[0].slice(3 * at);
    // Facts often come in the order of time, so the sample may cover only its share of it.
    const share = Math.min(1, SAMPLED_FACTS / table.facts);
    const days = (Date.parse(String(last)) - Date.parse(String(first))) / DAY_MS;
    const grain = days > 3650 ? "year" : days / share > 120 ? "month" : "day";
    // The server has no periods for a date like 9999-12-31, which often stands for "never".
    const hasPeriods = [first, last].every((end) => end === null || (String(end) >= "1678" && String(end) < "2262"));
    const isFiner = table.hierarchies.some((levels) => levels.slice(0, -1).includes(name));
    const rank = rankOf(type, Number(distinct), Math.min(table.facts, SAMPLED_FACTS)) + (isFiner ? 0.5 : 0);
    return { column: name, grain: isTemporal(type) && hasPeriods ? grain : undefined, rank };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ column, grain }) => ({ column, grain }));
}

/**
 * @param {string} type
 * @param {number} distinct
 * @param {number} facts
 */
function rankOf(type, distinct, facts) {
  if (distinct < 2) return 6;
  if (isTemporal(type)) return 1;
  const isCategory = distinct <= FEW && distinct < facts;
  if (type === "text") return isCategory ? 0 : 3;
  if (/decimal|double/.test(type)) return 5;
  return isCategory ? 2 : 4;
}

/**
 * @param {Table} table
 * @returns {Measure}
 */
export function suggestMeasure({ columns }) {
  const numbers = columns.filter(({ type, primaryKey }) => isNumeric(type) && !primaryKey);
  const [amount] = AMOUNTS.flatMap((pattern) => numbers.filter(({ name }) => pattern.test(name)));
  if (amount) return { aggregate: "sum", column: amount.name };
  const reading = numbers.find(({ name, type }) => /price/i.test(name) || /decimal|double/.test(type));
  return reading ? { aggregate: "avg", column: reading.name } : { aggregate: "count" };
}

/**
 * A named view, as something to go on from.
 * @param {Table} table
 * @param {string} name
 * @returns {Partial<State>}
 */
export function openView(table, name) {
  const view = table.views.find((each) => each.name === name);
  if (!view) throw new Error(`The table ${table.name} has no view named ${name}.`);
  const start = { view: name, filters: [], chart: undefined };
  if (view.sql) return { ...start, sql: readsByName(view, table) ? view.sql : `SELECT * FROM ${identifier(name)}` };
  /** @param {string | undefined} field */
  const spelled = (field) => table.columns.find((column) => column.name.toLowerCase() === field?.toLowerCase())?.name;
  const operation = view.operation?.toLowerCase() ?? "count";
  return {
    ...start,
    sql: undefined,
    dimensions: (view.fields ?? []).map((field) => ({ column: spelled(field) ?? field })),
    measures: [{ aggregate: operation === "average" ? "avg" : operation, column: spelled(view.aggregationField) }],
  };
}

/**
 * Whether a view's SQL calls its table what this server does. Running it keeps its order, which
 * selecting from the view would not.
 * @param {View} view
 * @param {Table} table
 */
function readsByName({ sql = "", table: alias }, { name }) {
  const [bare, quoted] = [name.toLowerCase(), identifier(name).toLowerCase()];
  const sources = sql
    .toLowerCase()
    .split(/\bfrom\s+/)
    .slice(1);
  const isNamed = sources.some((rest) => rest.startsWith(quoted) || rest.split(/[\s,;)]/)[0] === bare);
  return isNamed && (alias ?? name).toLowerCase() === bare;
}
