// Puts names and values into SQL, where they stay names and values.

/** @import {Value} from "./api.js" */

/** @param {string} name */
export const identifier = (name) => `"${name.replaceAll('"', '""')}"`;

/**
 * @param {Value} value
 * @param {string} type Of what it is compared with. Text stands for a date, an address or a double too.
 */
export function literal(value, type) {
  const text = String(value);
  if (type === "boolean") return text === "true" ? "TRUE" : "FALSE";
  if (/int|decimal/.test(type) && /^-?\d+(\.\d+)?$/.test(text)) return text;
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * Whether a statement starts like a query. This only chooses how to send it: the server decides what may write.
 * @param {string} sql
 */
export const isQuery = (sql) => /^(\s|\(|--.*\n|\/\*([^*]|\*(?!\/))*\*\/)*(select|with|values)\b/i.test(sql);

/** @param {string} sql */
const withoutSemicolon = (sql) => sql.replace(/;\s*(--.*)?\s*$/, "");

/**
 * The first rows of any query. Unlike a subquery, brackets keep its order.
 * @param {string} sql
 * @param {number} rows
 */
export const firstRows = (sql, rows) => `(${withoutSemicolon(sql)}\n) LIMIT ${rows}`;
