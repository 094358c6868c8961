// Carries the story of an answer from Explore to "Why this answer". Asking again there would only
// find the view that the first answer left in the cache.

/** @import {Answer} from "./api.js" */
/** @typedef {{sql: string, address: string, answer: Answer}} Asked */

/**
 * @param {string} sql
 * @param {Answer} answer
 */
export function remember(sql, answer) {
  sessionStorage.lastAnswer = JSON.stringify({ sql, address: location.href, answer: { ...answer, rows: [] } });
}

/** @returns {Asked | null} */
export const recall = () => JSON.parse(sessionStorage.lastAnswer ?? "null");
