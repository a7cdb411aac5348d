// Keeps the parts of a page up to date, and knows whether they are.

import { failed, loading } from "../ui/states.js";
import { Failure, stream, streamTimeout } from "./api.js";
import { h, render } from "./dom.js";

/** @typedef {(...children: import("./dom.js").Child[]) => void} Show */

/** Tells the page of "connection" when `outage` changes, and of "unauthenticated". */
export const events = new EventTarget();

/** The regions whose last read got no answer, oldest first. @type {Map<Element, {since: number, cause: string}>} */
const stale = new Map();

/** Returns since when and why some part of the page has been out of date, if any is. */
export const outage = () => [...stale.values()][0];

/** Makes every region read again at once. */
export const refresh = () => void events.dispatchEvent(new Event("refresh"));

document.addEventListener("visibilitychange", refresh);
addEventListener("online", refresh);

/** @type {(pb.ErrorReason | undefined)[]} */
const outages = [
  undefined,
  "ERROR_REASON_OVERLOADED",
  "ERROR_REASON_STORE_UNAVAILABLE",
  "ERROR_REASON_DRAINING",
  "ERROR_REASON_DEADLINE_EXCEEDED",
  "ERROR_REASON_CANCELED",
];

/** A region rests this many times as long as its read took, so that consoles ask less of a server that is busy. */
const restFactor = 4;
const longestRest = 60_000;
const retryAfter = 2000;

/**
 * Makes a region that reads and shows something again and again, until its page is left. A hidden tab reads nothing.
 * During an outage the region keeps what it had, dimmed.
 * @param {AbortSignal} page
 * @param {number} every Milliseconds between reads, or Infinity to read only on `refresh`.
 * @param {(show: Show, signal: AbortSignal) => Promise<void>} read
 * @param {{optional?: boolean}} [options] An optional region shows nothing while it loads, or if it is refused.
 */
export function live(page, every, read, { optional = false } = {}) {
  const region = h("div", { class: "region" }, !optional && loading());
  let round = new AbortController();
  let hasData = false;

  /** Reads once, and returns how long to rest. @param {AbortSignal} signal */
  async function attempt(signal) {
    const start = performance.now();
    let took = 0;
    try {
      await read((...children) => {
        if (signal.aborted) return;
        render(region, ...children);
        hasData = true;
        took = performance.now() - start;
        mark(region, undefined);
      }, signal);
      return Math.max(every, Math.min(restFactor * took, longestRest));
    } catch (error) {
      if (signal.aborted) return 0;
      if (!(error instanceof Failure)) throw error;
      if (error.reason === "ERROR_REASON_UNAUTHENTICATED") events.dispatchEvent(new Event("unauthenticated"));
      const isOutage = outages.includes(error.reason);
      hasData &&= isOutage;
      if (!hasData) render(region, !optional && failed(error, isOutage));
      if (!page.aborted) mark(region, isOutage ? error.message : undefined);
      // The server logs every denial, so one is enough.
      return error.reason === "ERROR_REASON_PERMISSION_DENIED" ? Infinity : retryAfter;
    }
  }

  async function run() {
    round.abort();
    round = new AbortController();
    const { signal } = round;
    while (!signal.aborted && !document.hidden) await rest(await attempt(signal), signal);
  }

  events.addEventListener("refresh", run, { signal: page });
  page.addEventListener("abort", () => {
    round.abort();
    if (stale.delete(region)) events.dispatchEvent(new Event("connection"));
  });
  queueMicrotask(() => page.aborted || run());
  return region;
}

/** @param {Element} region @param {string | undefined} cause Why it is out of date, if it is. */
function mark(region, cause) {
  const before = stale.get(region);
  if (before?.cause === cause) return;
  region.classList.toggle("stale", cause !== undefined);
  if (cause) stale.set(region, { since: before?.since ?? Date.now(), cause });
  else stale.delete(region);
  events.dispatchEvent(new Event("connection"));
}

/** @param {number} milliseconds @param {AbortSignal} signal @returns {Promise<void>} */
function rest(milliseconds, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = milliseconds < Infinity ? setTimeout(wake, milliseconds) : undefined;
    signal.addEventListener("abort", wake);
  });
}

/**
 * Follows a stream that starts with the whole state. A browser has only six HTTP/1.1 connections to a host for all its
 * windows, so at most two of them keep a stream open. The others take its first message and return, to come again.
 * @template {"WatchSeats"} M
 * @param {M} method
 * @param {pb.Methods[M]["request"]} request
 * @param {AbortSignal} signal
 * @param {(message: pb.Methods[M]["response"], first: boolean) => void} handle
 */
export async function watch(method, request, signal, handle) {
  /** @param {boolean} follow */
  async function read(follow) {
    const limit = AbortSignal.timeout(streamTimeout);
    let first = true;
    try {
      for await (const message of stream(method, request, AbortSignal.any([signal, limit]))) {
        handle(message, first);
        first = false;
        if (!follow) break;
      }
    } catch (error) {
      if (first || !limit.aborted) throw error;
    }
    return true;
  }
  // A page on plain HTTP from another machine has no locks, but only one window has the focus.
  if (!navigator.locks) return void (await read(document.hasFocus()));
  for (const slot of ["stream-1", "stream-2"]) {
    if (await navigator.locks.request(slot, { ifAvailable: true }, (lock) => lock && read(true))) return;
  }
  await read(false);
}
