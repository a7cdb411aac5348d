// Calls the JSON API. The namespace pb has its types, which internal/console/apitypes generates from the proto.

import { token } from "./token.js";

/** @typedef {keyof pb.Methods} Method */
/** @typedef {{domain?: string, reason?: pb.ErrorReason, metadata?: Record<string, string>}} ErrorInfo */
/** @typedef {{message?: string, details?: ErrorInfo[]}} Status */

export const callTimeout = 15_000;
/** No stream is kept for longer, because one on a dead connection would look like a quiet one. */
export const streamTimeout = 60_000;

/** A call that did not succeed. It has no reason if the answer was lost, or came from a proxy. */
export class Failure extends Error {
  /** @param {Status} status */
  constructor(status) {
    const info = status.details?.find((detail) => detail.domain === "inventory.v1");
    super((info && status.message) || "the server does not answer");
    this.reason = info?.reason;
    this.notApplied = info?.metadata?.outcome === "not_applied";
  }
}

/** @param {Method} method @param {object} request @param {AbortSignal} signal */
async function post(method, request, signal) {
  const response = await fetch(`inventory.v1.InventoryService/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token() && { Authorization: `Bearer ${token()}` }) },
    body: JSON.stringify(request),
    signal,
  });
  if (response.ok) return response;
  const body = await response.json();
  throw new Failure(body.error ?? body);
}

/** @param {unknown} error */
const asFailure = (error) => (error instanceof Failure ? error : new Failure({}));

/**
 * @template {Method} M
 * @param {M} method
 * @param {pb.Methods[M]["request"]} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<pb.Methods[M]["response"]>}
 */
export async function call(method, request, signal) {
  const timeout = AbortSignal.timeout(callTimeout);
  try {
    return await (await post(method, request, signal ? AbortSignal.any([signal, timeout]) : timeout)).json();
  } catch (error) {
    throw asFailure(error);
  }
}

/**
 * Yields the messages of a stream. Leaving the loop closes its connection.
 * @template {Method} M
 * @param {M} method
 * @param {pb.Methods[M]["request"]} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<pb.Methods[M]["response"]>}
 */
export async function* stream(method, request, signal) {
  const leave = new AbortController();
  try {
    for await (const line of lines(await post(method, request, AbortSignal.any([signal, leave.signal])))) {
      const message = JSON.parse(line);
      if (message.error) throw new Failure(message.error);
      yield message.result;
    }
  } catch (error) {
    throw asFailure(error);
  } finally {
    leave.abort();
  }
}

/** @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let start = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const parts = read.value.split("\n");
    parts[0] = start + parts[0];
    start = parts.pop() ?? "";
    yield* parts.filter((line) => line.trim());
  }
  if (start.trim()) yield start;
}

/**
 * Waits for a call whose failure for one of some reasons only means that there is nothing.
 * @template T
 * @param {Promise<T>} answer
 * @param {pb.ErrorReason[]} reasons
 */
export async function unless(answer, ...reasons) {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof Failure && error.reason && reasons.includes(error.reason)) return undefined;
    throw error;
  }
}

/** Reads one catalog. Its own name sorts before all others that start with it. @param {string} name @param {AbortSignal} [signal] */
export async function readCatalog(name, signal) {
  const [catalog] = (await call("ListCatalogs", { prefix: name, page_size: 1 }, signal)).catalogs ?? [];
  if (catalog?.name === name) return catalog;
  throw notFound("ERROR_REASON_CATALOG_NOT_FOUND", `there is no catalog “${name}”, or your token does not cover it`);
}

/** @param {string} catalog @param {string} sku @param {AbortSignal} [signal] */
export async function readStock(catalog, sku, signal) {
  const [stock] = (await call("ListStock", { catalog, skus: [sku] }, signal)).stocks ?? [];
  if (stock) return stock;
  throw notFound("ERROR_REASON_SKU_NOT_FOUND", `this catalog has no SKU “${sku}”`);
}

/** Reads the pools that some SKUs draw from. @param {string} catalog @param {pb.Stock[]} stocks @param {AbortSignal} signal */
export async function readPools(catalog, stocks, signal) {
  const skus = [...new Set(stocks.flatMap(({ draws_from = [] }) => draws_from.map(({ sku = "" }) => sku)))];
  return skus.length > 0 ? ((await call("ListStock", { catalog, skus }, signal)).stocks ?? []) : [];
}

/** @param {pb.ErrorReason} reason @param {string} message */
const notFound = (reason, message) => new Failure({ message, details: [{ domain: "inventory.v1", reason }] });
