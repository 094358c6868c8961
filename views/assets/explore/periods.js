// Periods of time, in UTC.

/** @import {Value} from "../lib/api.js" */

/**
 * The start of the period after the one that starts here, as the server writes it. None follows the year 9999.
 * @param {Value} start
 * @param {string} grain
 */
export function after(start, grain) {
  const time = new Date(String(start));
  time.setUTCMonth(time.getUTCMonth() + ({ year: 12, quarter: 3, month: 1 }[grain] ?? 0));
  time.setUTCHours(time.getUTCHours() + ({ week: 168, day: 24, hour: 1 }[grain] ?? 0));
  if (time.getUTCFullYear() > 9999) return undefined;
  return grain === "hour" ? time.toISOString().replace(".000", "") : time.toISOString().slice(0, 10);
}
