// Keeps a served page current, for as long as its body has `data-refresh`.

import { byId } from "./dom.js";
import { patch } from "./patch.js";
import { wholeSeconds } from "./words.js";

const TIMEOUT_MS = 60_000;
const PAUSE_FACTOR = 10; // Times the last response time, so a slow page is fetched less often.

let receivedAt = performance.now();

/** @param {(page: Document) => void} onUpdate */
export async function keepCurrent(onUpdate = () => {}) {
  const ticking = setInterval(showElapsed, 1000);
  let waited = 0;
  showElapsed();
  while (document.body.dataset.refresh) {
    await pause(Math.max(1000 * Number(document.body.dataset.refresh), waited * PAUSE_FACTOR));
    const requestedAt = performance.now();
    const page = await freshPage();
    byId("offline").hidden = Boolean(page);
    if (!page) continue;
    receivedAt = performance.now();
    waited = receivedAt - requestedAt;
    adopt(page);
    onUpdate(page);
    showElapsed();
  }
  clearInterval(ticking);
}

/** Updates the running timers from the service's clock, as the browser's may be wrong. */
export function showElapsed() {
  const { now } = document.body.dataset;
  if (!now || !byId("offline").hidden) return;
  const instant = Date.parse(now) + performance.now() - receivedAt;
  for (const clock of document.querySelectorAll("[data-since]")) {
    const since = Date.parse(clock.getAttribute("data-since") ?? "");
    clock.textContent = wholeSeconds(Math.max(instant - since, 0) / 1000);
  }
}

/**
 * Waits that long, and then until the page is visible.
 * @param {number} milliseconds
 */
async function pause(milliseconds) {
  await new Promise((done) => setTimeout(done, milliseconds));
  if (!document.hidden) return;
  await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
}

/**
 * Fetches the page again. Unlike `fetch`, XMLHttpRequest parses the page, and runs no script.
 * @returns {Promise<Document | null>}
 */
function freshPage() {
  return new Promise((done) => {
    const request = new XMLHttpRequest();
    request.open("GET", document.body.dataset.address ?? location.href);
    request.responseType = "document";
    request.timeout = TIMEOUT_MS;
    request.onloadend = () => done(request.status === 200 ? request.response : null);
    request.send();
  });
}

/** @param {Document} page */
function adopt(page) {
  document.title = page.title;
  document.body.dataset.now = page.body.dataset.now ?? "";
  document.body.dataset.refresh = page.body.dataset.refresh ?? "";
  for (const part of page.querySelectorAll("[data-updates]")) {
    patch(byId(part.id), [...part.childNodes]);
  }
}
