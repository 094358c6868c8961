// Keeps a page up to date, while it can be seen. A browser has six connections for a host, and a few
// hidden tabs with live queries would take them all.

import { problemOf, request, UNREACHABLE } from "./api.js";
import { byId, fill } from "./dom.js";
import { complain } from "./widgets.js";

/** @import {Answer, Problem} from "./api.js" */

const PAUSE_MS = 2000;
const SLOW_MS = 3000;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `work` again and again until it gives false. Its signal is aborted when the page is hidden.
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @param {AbortSignal} [stop]
 */
function whileVisible(work, stop = new AbortController().signal) {
  let shown = new AbortController();
  const follow = async () => {
    shown.abort();
    if (document.hidden) return;
    shown = new AbortController();
    const signal = AbortSignal.any([shown.signal, stop]);
    while (!signal.aborted && (await work(signal)) !== false) await sleep(PAUSE_MS);
  };
  document.addEventListener("visibilitychange", follow, { signal: stop });
  follow();
}

/**
 * Refreshes a page every few seconds, and says in its #trouble when that fails or stalls.
 * @param {() => Promise<unknown>} refresh
 */
export function keepFresh(refresh) {
  const place = byId("trouble");
  /** @param {string} cause */
  const warn = (cause) => complain(place, `This page is not up to date. ${cause}`);
  whileVisible(async () => {
    // A service that is down can hold a request for a long time, while the page still shows it as well.
    const timer = setTimeout(() => place.hasChildNodes() || warn("The server is slow to answer."), SLOW_MS);
    try {
      await refresh();
      fill(place);
    } catch (error) {
      warn(problemOf(error).detail);
      for (const spinner of document.querySelectorAll(".loading")) spinner.remove();
    }
    clearTimeout(timer);
  });
}

/**
 * Gives the answer now and whenever it changes, connecting again if the server was away.
 * @param {string} sql
 * @param {AbortSignal} stop
 * @param {(answer: Answer) => void} onAnswer
 * @param {(problem: Problem) => void} onProblem
 */
export function watchQuery(sql, stop, onAnswer, onProblem) {
  whileVisible(async (signal) => {
    /** @type {Problem} */
    let problem = { detail: UNREACHABLE };
    let isRefused = false;
    try {
      // Not an EventSource, which hides why a request was refused.
      const response = await request(`/api/live?${new URLSearchParams({ sql, explain: "true" })}`, { signal });
      for await (const { name, data } of events(response)) {
        if (signal.aborted) break;
        (name === "problem" ? onProblem : onAnswer)(JSON.parse(data));
      }
    } catch (error) {
      problem = problemOf(error);
      isRefused = problem.status !== undefined && problem.status !== 502;
    }
    if (!signal.aborted) onProblem(problem);
    return !isRefused;
  }, stop);
}

/**
 * The server's events, each of which has one line of data. A broken connection just ends them.
 * @param {Response} response
 */
async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let [pending, name] = ["", ""];
  for (;;) {
    const text = (await reader?.read().catch(() => undefined))?.value;
    if (text === undefined) return;
    const lines = (pending + text).split("\n");
    pending = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      else if (line.startsWith("data:")) yield { name, data: line.slice(5) };
      else name = "";
    }
  }
}
