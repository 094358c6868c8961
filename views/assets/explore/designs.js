// How one measure of a grid looks as bars, lines or a heat map, as options for ECharts.

import { h } from "../lib/dom.js";
import { compact, isTemporal, label, NO_VALUE } from "../lib/format.js";
import { amount } from "../lib/tables.js";
import { hasScale, positions, withTheRest } from "./gaps.js";
import { isOrdered } from "./query.js";

/** @import {Grid} from "./grid.js" */
/**
 * @typedef {object} Data
 * @property {Grid} grid
 * @property {string[]} rowNames
 * @property {string[]} columnNames
 * @property {(number | null)[][]} values By column and row.
 * @property {boolean} adds Whether the columns may be stacked, and a cell without facts is zero.
 * @typedef {(data: Data) => {height: number, option: object}} Design
 */

const PALETTE = [
  "#6366f1",
  "#14b8a6",
  "#f59e0b",
  "#ec4899",
  "#0ea5e9",
  "#84cc16",
  "#a855f7",
  "#ef4444",
  "#64748b",
  "#b45309",
  "#0f766e",
  "#f9a8d4",
];
const OTHERS = "#b4bcc8";

/** @param {string} name */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * The row and column of a bar, a point or a heat map's cell.
 * @param {{seriesType: string, dataIndex: number, seriesIndex: number, value: number[]}} mark
 */
export const placeOf = (mark) =>
  mark.seriesType === "heatmap" ? mark.value.slice(0, 2) : [mark.dataIndex, mark.seriesIndex];

/**
 * An element, where ECharts would take a string for HTML. It has the exact values.
 * @param {Grid} grid
 * @param {number} measure
 * @param {{rowNames: string[], columnNames: string[]}} names
 * @param {any[]} marks
 */
function tooltip({ across, measures, cells }, measure, { rowNames, columnNames }, marks) {
  const lines = marks.map((mark) => {
    const [row, column] = placeOf(mark);
    const [swatch, value] = [h("i"), cells[row][column][measure]];
    swatch.style.background = mark.color;
    const name = across ? columnNames[column] : measures[measure].name;
    return value !== null && h("p", {}, swatch, h("span", {}, name), h("b", {}, amount(value, measures[measure])));
  });
  return h("div", { class: "tooltip" }, h("strong", {}, rowNames[placeOf(marks[0])[0]]), lines);
}

/**
 * @param {string} type
 * @param {object} [labels]
 */
function axis(type, labels) {
  const line = { lineStyle: { color: colour("line") } };
  const axisLabel = { color: colour("muted"), hideOverlap: true, ...labels };
  return { type, axisLabel, axisLine: line, splitLine: line, axisTick: { show: false } };
}

const valueAxis = () => axis("value", { formatter: compact });

/** @param {string[]} data */
function categoryAxis(data) {
  // Unlabelled, a last row without a value would pass for the next period.
  const showMaxLabel = data.at(-1) === NO_VALUE || undefined;
  return { ...axis("category", { width: Math.min(180, innerWidth / 4), overflow: "truncate", showMaxLabel }), data };
}

/** @type {Design} */
function bar({ grid, rowNames, columnNames, values, adds }) {
  const isUpright = isOrdered(grid.down[0]);
  const series = columnNames.map((name, column) => ({
    id: String(column),
    type: "bar",
    name,
    data: values[column],
    stack: adds ? "total" : undefined,
    barMaxWidth: isUpright ? 56 : 28,
    color: grid.across && grid.columns[column].keys.length === 0 ? OTHERS : undefined,
    itemStyle: { borderRadius: grid.across ? 0 : 3 },
  }));
  if (isUpright) return { height: 340, option: { xAxis: categoryAxis(rowNames), yAxis: valueAxis(), series } };
  const pitch = Math.max(rowNames.length > 10 ? 24 : 38, adds ? 0 : 8 * series.length);
  const yAxis = { ...categoryAxis(rowNames), inverse: true };
  return { height: Math.max(200, 70 + pitch * rowNames.length), option: { xAxis: valueAxis(), yAxis, series } };
}

/**
 * Whether places on a scale are not in steps as even as months are.
 * @param {number[]} places
 */
function isUneven(places) {
  const steps = places.slice(1).map((place, at) => place - places[at]);
  return Math.max(...steps) > 1.5 * Math.min(...steps);
}

/** @param {string} type */
const scaleAxis = (type) =>
  isTemporal(type) ? axis("time") : { ...axis("value", { formatter: String }), min: "dataMin", max: "dataMax" };

/** @type {Design} */
function line({ grid, rowNames, columnNames, values, adds }) {
  const { down, across, rows } = grid;
  const places = hasScale(grid) ? positions(grid) : [];
  const isScaled = isUneven(places);
  const series = columnNames.map((name, column) => ({
    id: String(column),
    type: "line",
    name,
    data: values[column].map((value) => value ?? (adds ? 0 : null)).map((y, row) => (isScaled ? [places[row], y] : y)),
    showSymbol: rows.length <= 60,
    symbol: "circle",
    symbolSize: 7,
    connectNulls: true,
    areaStyle: across ? undefined : { opacity: 0.08 },
  }));
  return {
    height: 340,
    option: { xAxis: isScaled ? scaleAxis(down[0].type) : categoryAxis(rowNames), yAxis: valueAxis(), series },
  };
}

/** @type {Design} */
function heat({ grid, rowNames, columnNames, values }) {
  const data = values.flatMap((cells, column) =>
    cells.flatMap((value, row) => (value === null ? [] : [[row, column, value]])),
  );
  const [low, high] = [Math.min, Math.max].map((end) => (data.length ? end(...data.map((cell) => cell[2])) : 0));
  // With one hue, the largest loss would be the palest cell, and look like nothing.
  const reach = Math.max(-low, high);
  const [min, max] = low < 0 ? [-reach, reach] : [low, high];
  const hues = low < 0 ? ["bad", "cold", "hot"] : ["cold", "mild", "hot"];
  const visualMap = {
    min,
    max,
    text: [max, min].map(compact),
    formatter: compact,
    itemWidth: 10,
    itemHeight: 180,
    orient: "horizontal",
    left: "center",
    bottom: 0,
    textStyle: { color: colour("muted") },
    inRange: { color: hues.map(colour) },
  };
  // Periods run from left to right. Other rows are rows, as in the pivot table.
  const [x, y] = isOrdered(grid.down[0]) ? [0, 1] : [1, 0];
  const names = [rowNames, columnNames];
  const itemStyle = { borderColor: colour("card"), borderWidth: 2, borderRadius: 4 };
  const option = {
    grid: { left: 4, right: 16, top: 12, bottom: 68 },
    legend: { show: false },
    xAxis: categoryAxis(names[x]),
    yAxis: { ...categoryAxis(names[y]), inverse: true },
    visualMap,
    series: { id: "heat", type: "heatmap", data, itemStyle, encode: { x, y, value: 2 } },
  };
  return { height: Math.max(260, 90 + 22 * names[y].length), option };
}

/** @type {Record<string, Design>} */
export const DESIGNS = { bar, line, heat };

/**
 * @param {Grid} cut
 * @param {number} measure
 */
export function design(cut, measure) {
  const grid = withTheRest(cut, measure);
  const { chart, down, across, rows, columns, cells, measures } = grid;
  const rowNames = rows.map(({ keys }) => keys.map((key, at) => label(key, down[at])).join(" · "));
  const columnNames = columns.map(({ keys }) => (across ? (keys.length ? label(keys[0], across) : "All others") : ""));
  const values = columns.map((_, at) =>
    cells.map((row) => (row[at][measure] === null ? null : Number(row[at][measure]))),
  );
  const { height, option } = DESIGNS[chart]({
    grid,
    rowNames,
    columnNames,
    values,
    adds: measures[measure].adds ?? false,
  });
  const text = { color: colour("muted") };
  const base = {
    color: PALETTE,
    useUTC: true,
    animation: !matchMedia("(prefers-reduced-motion)").matches,
    animationDuration: 300,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    grid: { left: 4, right: 16, top: across ? 40 : 12, bottom: 4 },
    legend: {
      show: across !== undefined,
      type: "scroll",
      top: 0,
      icon: "circle",
      itemWidth: 10,
      itemGap: 16,
      textStyle: text,
      pageTextStyle: text,
      pageIconColor: text.color,
      pageIconInactiveColor: colour("line"),
    },
    tooltip: {
      trigger: chart === "line" ? "axis" : "item",
      confine: true,
      backgroundColor: colour("card"),
      borderColor: colour("line"),
      formatter: (/** @type {any} */ marks) => tooltip(grid, measure, { rowNames, columnNames }, [marks].flat()),
    },
  };
  return { height, option: { ...base, ...option } };
}
