// Shows an answer: its chart and numbers, how much of it that is, and where it came from.

import { byId, fill, h } from "../lib/dom.js";
import { counted, duration, grouped } from "../lib/format.js";
import { amount } from "../lib/tables.js";
import { empty, pager } from "../lib/widgets.js";
import { hasScale, plotted } from "./gaps.js";
import { possibleCharts } from "./grid.js";
import { numbers } from "./numbers.js";
import { draw } from "./plots.js";

/** @import {Answer} from "../lib/api.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Handles} from "./numbers.js" */

const ROWS_UNDER_A_LINE = 100;

/** @param {Grid} grid */
function offerCharts({ chart, down, across, measures }) {
  const possible = possibleCharts(across ? [...down, across] : down, measures);
  for (const choice of byId("charts").querySelectorAll("input")) {
    choice.checked = choice.value === chart;
    choice.disabled = !possible.includes(choice.value);
    const need = ["heat", "pivot"].includes(choice.value) ? "two groups" : "a group";
    choice.parentElement?.setAttribute("title", choice.disabled ? `It takes ${need} and a number` : "");
  }
}

/** @param {Grid} grid */
function extent({ rows, columns, across, offset, rowCount, columnCount, totals }) {
  const [lacksRows, lacksColumns] = [rows.length < rowCount, columns.length < columnCount];
  const range = `Rows ${grouped(offset + 1)} to ${grouped(offset + rows.length)}`;
  const sentences = [
    lacksRows
      ? `${range} of ${Number.isFinite(rowCount) ? grouped(rowCount) : "more"}.`
      : `${counted(rowCount, "row")}.`,
    lacksColumns && `${columns.length} of the ${grouped(columnCount)} values of ${across?.name}.`,
    (lacksRows || lacksColumns) && `${totals ? "Totals and downloads have" : "A download has"} them all.`,
  ];
  return h("span", { class: "hint" }, sentences.filter(Boolean).join(" "));
}

/** @param {Answer} answer */
function provenance({ plan, asOf, timings }) {
  const scanned = plan.filter(({ source }) => source === "facts").length;
  const views = plan.some(({ deltaFacts }) => deltaFacts) ? "a cached view and newer facts" : "a cached view";
  const source = scanned === 0 ? views : scanned === plan.length ? "the facts" : "cached views and the facts";
  return `From ${source} in ${duration(timings.totalMs)}, as of block ${grouped(asOf[0].block)}. `;
}

/**
 * @param {Grid} grid
 * @param {Answer} answer
 * @param {{sql?: string, handles?: Handles, turn?: (pages: number) => void}} means `sql` if it can be explained.
 */
export function showResult(grid, answer, { sql, handles, turn }) {
  const { rows, down, measures, cells, offset, rowCount } = grid;
  offerCharts(grid);
  draw(rows.length ? plotted(grid, handles?.sort) : undefined, handles?.drill);
  if (rows.length === 0) {
    const advice = "Nothing matches. Rows will show up here as soon as they are on the chain.";
    fill(byId("numbers"), empty("No rows", offset ? "The answer ends before this page." : advice));
  } else if (down.length === 0) {
    const figures = measures.map((field, at) =>
      h("div", {}, h("dt", {}, field.name), h("dd", {}, amount(cells[0][0][at], field))),
    );
    fill(byId("numbers"), h("dl", { class: "tiles" }, figures));
  } else {
    // A line has far more points than a table can lay out at each live update.
    const isCut = grid.chart === "line" && rows.length > ROWS_UNDER_A_LINE;
    const note = h(
      "p",
      { class: "hint" },
      `These are the line's first ${ROWS_UNDER_A_LINE} rows. Table shows the rest.`,
    );
    const isOffLine = grid.chart === "line" && hasScale(grid) && rows.some(({ keys }) => keys[0] === null);
    fill(
      byId("numbers"),
      isOffLine && h("p", { class: "hint" }, `The line leaves out the row where ${down[0].name} has no value.`),
      numbers(isCut ? { ...grid, rows: rows.slice(0, ROWS_UNDER_A_LINE) } : grid, handles),
      isCut && note,
    );
  }
  const pages = turn && pager(offset > 0 && (() => turn(-1)), offset + rows.length < rowCount && (() => turn(1)));
  fill(byId("extent"), rows.length > 0 && down.length > 0 && extent(grid), pages);
  const why = sql && h("a", { href: `/why?${new URLSearchParams({ sql })}`, "data-key": "why" }, "Why this answer");
  fill(byId("provenance"), why && answer.asOf.length > 0 && [provenance(answer), why]);
}

export function clearResult() {
  draw();
  for (const id of ["numbers", "extent", "provenance"]) fill(byId(id));
}
