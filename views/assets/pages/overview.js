// Keeps the overview's figures current.

import { call, request } from "../lib/api.js";
import { byId, fill } from "../lib/dom.js";
import { counted, duration, grouped, percent, size } from "../lib/format.js";
import { keepFresh } from "../lib/watch.js";
import { tiles } from "../lib/widgets.js";

async function showActivity() {
  const { answers, fromViews, hitRate, answersPerSecond, meanMs, inFlight, liveQueries, cache } =
    await call("/api/activity");
  const served = `${grouped(fromViews)} of ${counted(answers, "answer")} from views`;
  const figures = tiles([
    ["Cache hit rate", hitRate === null ? "–" : percent(hitRate), answers ? served : "Nothing has been asked yet"],
    ["Cached views", grouped(cache.views), `${size(cache.bytes)} in all`],
    [
      "Answers a second",
      grouped(Number(answersPerSecond.toFixed(2))),
      `${grouped(inFlight)} running, ${grouped(liveQueries)} live`,
    ],
    ["Time to answer", meanMs ? duration(meanMs) : "–", "Mean of the last minute"],
  ]);
  fill(byId("activity"), figures);
}

/** Takes the services and tables from the page as the server would render it now. */
async function refreshSections() {
  const page = new DOMParser().parseFromString(await (await request("/")).text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-refreshed]")) {
    const section = byId(fresh.id);
    if (!section.isEqualNode(fresh)) fill(section, [...fresh.childNodes]);
  }
}

keepFresh(() => Promise.all([showActivity(), refreshSections()]));
