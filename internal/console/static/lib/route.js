// A view's address is `#/VIEW?NAME=VALUE`, so any SKU or id fits in it and none reaches a server's log.

/** @typedef {"catalogs" | "sale" | "stock" | "sku" | "orders" | "order" | "history"} ViewName */
/** @typedef {Partial<Record<"catalog" | "sku" | "id" | "q" | "state" | "page" | "of", string>>} Params */

/** @param {ViewName} view @param {Params} [params] */
export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${view}${query && `?${query}`}`;
}

/** @returns {{view: string, params: Params}} */
export function address() {
  const [, view, query] = location.hash.match(/^#\/?([^?]*)\??(.*)$/) ?? [];
  return { view: view || "catalogs", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Records a search in the address, with no new entry in the history. @param {ViewName} view @param {Params} params */
export function amend(view, params) {
  history.replaceState(null, "", href(view, params));
}
