// Tables of values.

import { h } from "./dom.js";
import { grouped, isNumeric, label } from "./format.js";

/** @import {Column, Value} from "./api.js" */
/** @import {Child} from "./dom.js" */

/**
 * A table that scrolls by itself, also by keyboard.
 * @param {string} name
 * @param {(Child | Child[])[]} sections
 */
export const scrolling = (name, ...sections) =>
  h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": name, "data-key": name },
    h("table", {}, ...sections),
  );

/**
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {[heading: string, cell: (row: Row) => Child | Child[], kind?: "number" | "prose"][]} columns
 */
export function listing(name, rows, columns) {
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(([heading, cell, kind]) => h("td", { class: kind, "data-heading": heading }, cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  return scrolling(name, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body));
}

/**
 * @param {Value} value
 * @param {{type: string, grain?: string}} field
 */
export const shown = (value, field) =>
  value === null || value === "" ? h("span", { class: "absent" }, label(value, field)) : label(value, field);

/**
 * A measure, with every digit. The long tail of a double is set small, in a space of its own.
 * @param {Value} value
 * @param {Column} field
 * @returns {Child[]}
 */
export function amount(value, field) {
  if (value === null || !isNumeric(field.type)) return [shown(value, field)];
  // Written out, a large double would be padded with zeros that pass for exact digits.
  if (field.type === "double" && Math.abs(Number(value)) > Number.MAX_SAFE_INTEGER)
    return [Number(value).toExponential()];
  const text = grouped(String(value));
  const parts = field.type === "double" && /^(.*[1-9].*\.\d\d|.*\.0*\d\d)(\d{4,})$/.exec(text);
  return parts ? [parts[1], h("span", { class: "tail" }, parts[2])] : [text];
}

/**
 * Rows as the server sent them.
 * @param {string} name
 * @param {{columns: Column[], rows: Value[][]}} answer
 */
export const plainTable = (name, { columns, rows }) =>
  listing(
    name,
    rows,
    columns.map((column, at) => [
      column.name,
      (row) => shown(row[at], column),
      isNumeric(column.type) ? "number" : undefined,
    ]),
  );
