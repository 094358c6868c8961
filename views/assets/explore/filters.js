// Filters in words, and the dialog that makes or changes one.

import { read } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { grouped, isTemporal, label } from "../lib/format.js";
import { shown } from "../lib/tables.js";
import { blame, failure, loading, onSubmit, options } from "../lib/widgets.js";
import { isOrdered, valuesSql } from "./query.js";
import { columnsOf, TESTS, typeOf } from "./state.js";

/** @import {Table, Value} from "../lib/api.js" */
/** @import {Filter} from "./state.js" */

const LISTED_VALUES = 100;
const dialog = byId("filter-dialog", HTMLDialogElement);
const columnChoice = byId("filter-column", HTMLSelectElement);
const testChoice = byId("filter-test", HTMLSelectElement);
const place = byId("filter-values");

/** @type {() => void} */
let apply;
onSubmit(byId("filter", HTMLFormElement), () => apply());

/**
 * @param {Table} table
 * @param {Filter} filter
 */
export function inWords(table, { column, test, values, grain }) {
  const words = values.map((value) =>
    label(value, { type: grain && grain !== "hour" ? "date" : typeOf(table, column), grain }),
  );
  if (test === "contains") return `${column} contains ${words[0]}`;
  if (test === "between") {
    const ends = ["from", "up to"].flatMap((end, at) => (values[at] === null ? [] : `${end} ${values[at]}`));
    return `${column} ${ends.join(" ")}`;
  }
  const list = words.length > 3 ? `${words.slice(0, 2).join(", ")} or ${words.length - 2} more` : words.join(" or ");
  return `${column} ${test === "in" ? "is" : "is not"} ${list}`;
}

/**
 * Each of these shows its controls, and gives a function that reads them: no values if none is given.
 * @typedef {(table: Table, column: string, values: Value[]) => () => Value[]} Editor
 */

/** @type {Editor} */
function range(table, column, values) {
  const kind = isTemporal(typeOf(table, column))
    ? { type: "date", max: "9999-12-30" }
    : { inputmode: "decimal", pattern: "-?\\d+(\\.\\d+)?", title: "A number, such as 12.5" };
  const ends = [0, 1].map((at) => h("input", { ...kind, value: String(values[at] ?? "") }));
  const fields = ["From", "Up to and including"].map((name, at) => h("label", { class: "field" }, name, ends[at]));
  fill(place, h("div", { class: "fields" }, fields));
  return () => (ends.some((end) => end.value) ? ends.map((end) => end.value || null) : []);
}

/** @type {Editor} */
function phrase(_table, _column, values) {
  const input = h("input", { value: String(values[0] ?? "") });
  fill(place, h("label", { class: "field" }, "Text, in any letter case", input));
  return () => (input.value ? [input.value] : []);
}

/** @type {Editor} */
function checklist(table, column, values) {
  const [chosen, type] = [new Set(values), typeOf(table, column)];
  const list = h("div", { class: "checklist" }, loading("Loading the values…"));
  const search = h("input", { type: "search" });
  search.addEventListener("input", () => show(search.value));
  /** @param {Value[]} row */
  const entry = ([value, count]) => {
    const onchange = () => chosen.delete(value) || chosen.add(value);
    const box = h("input", { type: "checkbox", checked: chosen.has(value), onchange });
    return h(
      "label",
      { class: "check" },
      box,
      h("span", {}, shown(value, { type })),
      h("small", {}, grouped(String(count ?? ""))),
    );
  };
  /** @param {string} text */
  const entries = async (text) => {
    const { rows } = await read(valuesSql(table, column, text, LISTED_VALUES));
    const unlisted = [...chosen].filter((value) => !rows.some((row) => row[0] === value)).map((value) => [value]);
    const total = Number(rows[0]?.at(-1) ?? 0);
    const note = total === 0 ? "No value matches." : `The first ${LISTED_VALUES} of ${grouped(total)} values.`;
    const isWhole = total > 0 && total === rows.length;
    return [...[...unlisted, ...rows].map(entry), !isWhole && h("p", { class: "hint" }, note)];
  };
  /** @param {string} text */
  const show = async (text) => {
    const content = await entries(text).catch(failure);
    if (text === search.value) fill(list, content);
  };
  const field = h("div", { class: "field" }, type === "text" && h("label", { class: "field" }, "Search", search), list);
  fill(place, field);
  show("");
  return () => [...chosen];
}

/**
 * @param {Table} table
 * @param {{column: string, test?: string, values?: Value[]}} start
 * @param {(filter: Filter) => void} onDone
 */
export function editFilter(table, start, onDone) {
  /** @type {() => Value[]} */
  let readValues;
  /** @param {Value[]} values */
  const showValues = (values) => {
    const editor = { between: range, contains: phrase }[testChoice.value] ?? checklist;
    readValues = editor(table, columnChoice.value, values);
  };
  /** @param {{test?: string, values?: Value[]}} given */
  const showTests = ({ test, values = [] }) => {
    const type = typeOf(table, columnChoice.value);
    const tests = [
      ...(isOrdered({ name: "", type }) ? ["between"] : []),
      "in",
      "out",
      ...(type === "text" ? ["contains"] : []),
    ];
    fill(
      testChoice,
      options(
        tests.map((each) => [each, TESTS[each]]),
        test,
      ),
    );
    showValues(values);
  };
  fill(
    columnChoice,
    options(
      columnsOf(table).map(({ name }) => [name, name]),
      start.column,
    ),
  );
  showTests(start);
  columnChoice.onchange = () => showTests({});
  testChoice.onchange = () => showValues([]);
  apply = () => {
    const values = readValues();
    if (values.length === 0) return blame(place.querySelector("input") ?? testChoice, "Give at least one value.");
    dialog.close();
    onDone({ column: columnChoice.value, test: testChoice.value, values });
  };
  dialog.showModal();
}
