// Sends a file to the server, which recognises its format by the content.

import { call, Refusal, tableUrl, UNANSWERED } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { sleep } from "../lib/watch.js";

/** @import {Upload} from "./picker.js" */

const MEDIA_TYPE = "application/octet-stream";
/** @type {Record<string, string>} */
const STAGES = { checking: "Checking every row", sending: "Sending to the chain", committing: "Committing" };

/**
 * @param {string} url
 * @param {Upload} upload
 * @param {AbortSignal} signal
 * @param {Record<string, string>} [more] Other query parameters.
 */
export function send(url, { file, options }, signal, more = {}) {
  const query = new URLSearchParams([...options, ...Object.entries(more)]);
  return call(`${url}?${query}`, { method: "POST", headers: { "Content-Type": MEDIA_TYPE }, body: file, signal });
}

/**
 * @param {string} stage
 * @param {number} [done]
 * @param {number} [total] Without steps to count, the bar only shows that work goes on.
 */
export function showProgress(stage, done = 0, total = 0) {
  const [place, words] = [byId("progress"), `${stage}…`];
  // Only a new stage is announced by a screen reader.
  if (place.textContent !== words) fill(place, h("label", { class: "field" }, words, h("progress")));
  if (total > 1) place.querySelector("progress")?.setAttribute("value", String(done / total));
}

/** @type {(table: string, upload: Upload) => string} */
const receipt = (table, { file, options }) => JSON.stringify([table, file.name, file.size, options.get("sheet")]);

/**
 * Whether this tab has sent what looks like the same file. Chosen anew, it has a new key and would be added again.
 * @param {string} table
 * @param {Upload} upload
 */
export const wasSent = (table, upload) => receipt(table, upload) in sessionStorage;

/**
 * Adds a file's facts, showing the progress of the upload and then of the server.
 * @param {string} table
 * @param {Upload} upload
 * @returns {Promise<{added: number, facts: number, gasUsed: number}>}
 */
export async function load(table, upload) {
  const { file, options, key } = upload;
  // Not fetch, which says nothing of an upload's progress.
  const xhr = new XMLHttpRequest();
  const isDone = () => xhr.readyState === XMLHttpRequest.DONE;
  xhr.open("POST", `${tableUrl(table)}/facts?${options}`);
  xhr.setRequestHeader("Content-Type", MEDIA_TYPE);
  xhr.setRequestHeader("Idempotency-Key", key);
  xhr.responseType = "json";
  xhr.upload.onprogress = ({ loaded, total }) => showProgress("Uploading", loaded, total);
  xhr.upload.onload = async () => {
    while (!isDone()) {
      /** @type {{key: string, stage: string, done: number, total: number}[]} */
      const loads = await call("/api/loads").catch(() => []);
      const mine = loads.find((each) => each.key === key);
      if (mine && !isDone()) showProgress(STAGES[mine.stage], mine.done, mine.total);
      await sleep(250);
    }
  };
  /** @param {Event} event */
  const askToStay = (event) => event.preventDefault();
  addEventListener("beforeunload", askToStay);
  await new Promise((resolve) => {
    xhr.onloadend = resolve;
    xhr.send(file);
  });
  removeEventListener("beforeunload", askToStay);
  const isRefused = xhr.status >= 400 && xhr.status < 500;
  if (!isRefused) sessionStorage[receipt(table, upload)] = "sent";
  if (xhr.status === 200) return xhr.response;
  throw new Refusal(xhr.response ?? { detail: UNANSWERED });
}
