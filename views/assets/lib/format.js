// Numbers and values as people read them.

/** @import {Value} from "./api.js" */

export const NO_VALUE = "(no value)";

/** @param {string} type */
export const isNumeric = (type) => /^(u?int|bigint|decimal|double)/.test(type);

/** @param {string} type */
export const isTemporal = (type) => type === "date" || type === "timestamp";

/**
 * With commas between the thousands. It works on the text, so no digit is lost.
 * @param {string | number} number
 */
export const grouped = (number) => String(number).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Such as 1.2M, or 1.2E18 past the trillions.
 * @param {number} number
 */
export const compact = (number) =>
  number.toLocaleString("en", {
    notation: Math.abs(number) < 1e15 ? "compact" : "scientific",
    maximumSignificantDigits: 3,
  });

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} ms */
export const duration = (ms) => (ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 2 : 0)} ms`);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * A value in words. With a grain, it is the first day of the period that is named.
 * @param {Value} value
 * @param {{type: string, grain?: string}} field
 */
export function label(value, { type, grain }) {
  if (value === null) return NO_VALUE;
  const text = String(value);
  const [year, month] = [text.slice(0, 4), Number(text.slice(5, 7))];
  if (grain === "year") return year;
  if (grain === "quarter") return `Q${Math.ceil(month / 3)} ${year}`;
  if (grain === "month") return `${"JanFebMarAprMayJunJulAugSepOctNovDec".slice(3 * month - 3, 3 * month)} ${year}`;
  if (grain === "day") return text.slice(0, 10);
  if (grain === "week") return `Week of ${text}`;
  return type === "timestamp" ? text.replace("T", " ").replace("Z", " UTC") : text || "(empty)";
}

/**
 * What a cached view is grouped by and limited to.
 * @param {{dimensions: string[], filter?: string[]}} view
 */
export function grouping({ dimensions, filter = [] }) {
  const names = dimensions.map((name) =>
    name.replace(/^date_trunc\('(\w+)', (?:CAST\((.*) AS TIMESTAMP\)|(.*))\)$/, "$2$3 ($1)"),
  );
  const by = names.length ? `by ${names.join(", ")}` : "grand total";
  return filter.length ? `${by}, where ${filter.join(" and ")}` : by;
}
