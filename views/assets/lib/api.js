// The server's API, and the shapes of what it sends.

/**
 * @typedef {string | number | boolean | null} Value Exact numbers past 2^53 and decimals are strings.
 * @typedef {{name: string, type: string}} Column
 * @typedef {{name: string, fields?: string[], operation?: string, aggregationField?: string, sql?: string, table?: string}} View
 * @typedef {{name: string, address: string, facts: number, columns: (Column & {primaryKey: boolean})[], hierarchies: string[][], views: View[]}} Table
 * @typedef {{dimensions: string[], filter?: string[], measures: string[]}} Cuboid
 * @typedef {Cuboid & {source: "facts" | "view", rows: number | null, deltaFacts: number, cost: number | null, chosen: boolean, reason: string | null}} Source
 * @typedef {{table: string, wanted: Cuboid, sources: Source[]}} Choice The chosen source is first.
 * @typedef {{table: string, source: "facts" | "view", kind: string, deltaFacts: number, deltaCostFactor: number}} Plan
 * @typedef {{detail: string, status?: number, row?: number, line?: number, column?: string, option?: string, choices?: string[]}} Problem
 *
 * @typedef {object} Answer
 * @property {Column[]} columns
 * @property {Value[][]} rows
 * @property {{table: string, facts: number, block: number}[]} asOf
 * @property {Plan[]} plan
 * @property {{chainMs: number, cacheMs: number, mergeMs: number, totalMs: number}} timings
 * @property {Choice[]} [why]
 * @property {{command: string, rows: number}} [effect]
 */

export const UNREACHABLE = "The server does not answer. Check that it is running.";
/** For a write with an idempotency key. */
export const UNANSWERED = `${UNREACHABLE} Then try again: nothing will be added twice.`;

/** A request that the server refused, or that never reached it. */
export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

/**
 * @param {unknown} error
 * @returns {Problem}
 */
export function problemOf(error) {
  return error instanceof Refusal ? error.problem : { detail: error instanceof Error ? error.message : String(error) };
}

/**
 * What is wrong, without the row and column that it starts with, for where those can be seen.
 * @param {Problem} problem
 */
export function causeOf({ detail, column }) {
  const cause = detail.replace(/^row \d+( \(line \d+\))?: /, "").replace(`column \`${column}\`: `, "");
  return cause.charAt(0).toUpperCase() + cause.slice(1);
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal({ detail: UNREACHABLE });
  });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
export const call = async (url, options) => (await request(url, options)).json();

/**
 * @param {unknown} body
 * @param {string} [accept]
 * @returns {RequestInit}
 */
export const posting = (body, accept = "application/json") => ({
  method: "POST",
  headers: { "Content-Type": "application/json", Accept: accept },
  body: JSON.stringify(body),
});

/** @param {string} table */
export const tableUrl = (table) => `/api/tables/${encodeURIComponent(table)}`;

/**
 * Runs a statement that the server will not let write.
 * @param {string} sql
 * @param {{explain?: boolean}} [options]
 * @returns {Promise<Answer>}
 */
export const read = (sql, options) => call("/api/sql", posting({ sql, readOnly: true, ...options }));

/**
 * Runs any statement, so call it only for a click.
 * @param {string} sql
 * @returns {Promise<Answer>}
 */
export const execute = (sql) => call("/api/sql", posting({ sql }));
