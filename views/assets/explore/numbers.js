// A grid as a table or a pivot table.

import { h } from "../lib/dom.js";
import { amount, scrolling, shown } from "../lib/tables.js";
import { button } from "../lib/widgets.js";
import { picksAt } from "./grid.js";

/** @import {Value} from "../lib/api.js" */
/** @import {Child} from "../lib/dom.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Picks} from "./levels.js" */
/** @import {Field} from "./query.js" */
/**
 * What can be done with an answer that was built from dimensions and measures.
 * @typedef {object} Handles
 * @property {(picks: Picks) => void} drill
 * @property {{at: number, descending: boolean}} sort
 * @property {(sort: {at: number, descending: boolean}) => void} onSort
 */

/**
 * @param {Grid} grid
 * @param {Handles} [handles]
 */
export function numbers(grid, handles) {
  const { down, across, measures, rows, columns, cells, totals } = grid;
  const firstMeasure = down.length + (across ? 1 : 0);

  /** @type {(field: Field, at: number) => HTMLElement} */
  const heading = ({ name }, at) => {
    const kind = at >= firstMeasure && "number";
    if (!handles) return h("th", { scope: "col", class: kind }, name);
    const isSorted = handles.sort.at === at;
    const descending = isSorted ? !handles.sort.descending : at >= firstMeasure;
    const sorter = button(name, () => handles.onSort({ at, descending }), { class: "plain", title: "Sort" });
    const order = isSorted && (handles.sort.descending ? "descending" : "ascending");
    return h("th", { scope: "col", class: kind, "aria-sort": order }, sorter);
  };
  /** @type {(value: Value, field: Field, at: number, place: number) => Child} */
  const key = (value, field, at, place) => {
    const attributes = { class: "plain link", title: "Drill down", "data-key": `${at} ${place}` };
    return handles ? button(shown(value, field), () => handles.drill([[at, value]]), attributes) : shown(value, field);
  };
  /** @type {(values: Value[] | undefined, kind: string, picks: Picks) => HTMLElement[]} */
  const figures = (values, kind, picks) =>
    values?.map((value, at) => {
      const onclick = handles && picks.length > 0 && (() => getSelection()?.isCollapsed && handles.drill(picks));
      const content = value === null && across ? "" : amount(value, measures[at]);
      return h("td", { class: `number ${kind} ${onclick ? "drills" : ""}`, onclick }, content);
    }) ?? [];

  const measureHeadings = () => measures.map((field, at) => heading(field, firstMeasure + at));
  let head = [h("tr", {}, down.map(heading), measureHeadings())];
  if (across) {
    const span = { scope: "colgroup", colspan: measures.length, class: "number" };
    const keys = columns.map(({ keys }, at) => h("th", span, key(keys[0], across, down.length, at)));
    const total =
      measures.length === 1 ? heading({ ...measures[0], name: "Total" }, firstMeasure) : h("th", span, "Total");
    const top = [...keys, totals && total];
    const names = () => measures.map(({ name }) => h("th", { scope: "col", class: "number" }, name));
    const caption = h("th", { colspan: down.length }, across.name);
    const lower = [...columns.flatMap(names), ...(totals ? measureHeadings() : [])];
    head = [h("tr", {}, down.map(heading), measures.length === 1 ? top : lower)];
    if (measures.length > 1) head.unshift(h("tr", {}, caption, top));
  }
  const body = rows.map((row, r) =>
    h(
      "tr",
      {},
      row.keys.map((value, at) => h("th", { scope: "row" }, key(value, down[at], at, r))),
      cells[r].flatMap((values, c) => figures(values, "", picksAt(grid, r, c))),
      figures(row.totals, "total", picksAt(grid, r, undefined)),
    ),
  );
  const foot =
    totals &&
    h(
      "tr",
      {},
      h("th", { scope: "row", colspan: down.length }, "Total"),
      columns.flatMap((column, c) => figures(column.totals, "total", picksAt(grid, undefined, c))),
      figures(totals, "total", []),
    );
  return scrolling("The answer", h("thead", {}, head), h("tbody", {}, body), foot && h("tfoot", {}, foot));
}
