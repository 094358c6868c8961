// What the server found when it read a file without writing it.

import { causeOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, grouped } from "../lib/format.js";
import { listing, plainTable } from "../lib/tables.js";
import { notice } from "../lib/widgets.js";
import { askAbout } from "./picker.js";

/** @import {Column, Problem, Value} from "../lib/api.js" */
/**
 * @typedef {{columns: Column[], rows: Value[][]}} Preview
 * @typedef {object} Report
 * @property {boolean} ok
 * @property {number} rows
 * @property {number} badRows
 * @property {Problem[]} problems
 * @property {number} gas
 * @property {number} transactions
 * @property {Preview} preview
 */

/** @param {Report} report */
export function describeReport({ ok, rows, badRows, problems, gas, transactions, preview }) {
  if (ok) {
    const cost = `about ${grouped(gas)} gas in ${counted(transactions, "transaction")}`;
    return [
      notice("good", `${counted(rows, "row")} checked and ready. Loading takes ${cost}.`),
      preview.rows.length > 0 && h("p", { class: "hint" }, "The first rows, as they will be stored:"),
      preview.rows.length > 0 && plainTable("The first rows", preview),
    ];
  }
  const columns = preview.columns.map(({ name }) => name);
  problems.some((problem) => askAbout(problem, columns));
  const fault = badRows
    ? `${grouped(badRows)} of ${counted(rows, "row")} cannot be stored`
    : "The file cannot be stored";
  const listed = problems.length < badRows ? ` These are the first ${grouped(problems.length)} problems.` : "";
  return [
    notice("bad", `${fault}, and a file is loaded whole or not at all.${listed}`),
    listing("Problems", problems, [
      ["Row", ({ row }) => (row ? grouped(row) : ""), "number"],
      ["Line", ({ line }) => (line ? grouped(line) : ""), "number"],
      ["Column", ({ column }) => column],
      ["Problem", causeOf, "prose"],
    ]),
  ];
}
