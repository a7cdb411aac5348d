// Opens the console of $CONSOLE_URL in the machine's Chromium, or in $CHROMIUM.
// With $CONSOLE_SCREENSHOTS naming a folder, the tests leave there a picture of each view and state.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

export const site = process.env.CONSOLE_URL ?? assert.fail("run these scripts with make interop");
export const phone = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
const patience = 30_000;

/** @param {string} name */
export const tokenOf = (name) => `secret-token-of-${name}`;

function findChromium() {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = [...paths, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"].find(existsSync);
  return process.env.CHROMIUM ?? found ?? assert.fail("Chromium is missing: run scripts/need chromium");
}

const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu"] });
after(() => browser.close());

/**
 * Calls the API as an admin, beside the page.
 * @template {keyof pb.Methods} M
 * @param {M} method
 * @param {pb.Methods[M]["request"]} request
 * @returns {Promise<pb.Methods[M]["response"]>}
 */
export async function api(method, request) {
  const response = await fetch(`${site}inventory.v1.InventoryService/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${tokenOf("operations")}` },
    body: JSON.stringify(request),
  });
  const text = await response.text();
  assert.ok(response.ok, `${method}: ${text}`);
  return JSON.parse(text);
}

/** @param {string} catalog @param {string} sku @param {number} quantity */
export const create = (catalog, sku, quantity) => api("InitStock", { catalog, sku, quantity: String(quantity) });

/** @param {string} catalog @param {string} sku @param {number} quantity @param {pb.ReserveRequest} [more] */
export async function buy(catalog, sku, quantity, more) {
  const request = { catalog, reservation_id: crypto.randomUUID(), items: [{ sku, quantity: String(quantity) }], ...more };
  return (await api("Reserve", request)).outcome;
}

/** @param {string} catalog @param {string} sku */
export const stock = async (catalog, sku) => (await api("ListStock", { catalog, skus: [sku] })).stocks?.[0] ?? {};

/** @param {string} view @param {Record<string, string>} [params] */
export const at = (view, params) => `#/${view}?${new URLSearchParams(params)}`;

/**
 * Opens a view in a new profile. The test fails if any of its pages throws, breaks its content security policy, calls
 * another address or puts a token in one.
 * @param {import("node:test").TestContext} t
 * @param {string} address
 * @param {{as?: string, origin?: string} & import("playwright-core").BrowserContextOptions} [options] `as` names a token, or none if empty.
 */
export async function open(t, address, { as = "manager", origin = site, ...options } = {}) {
  const localStorage = as ? [{ name: "inventoryd.token", value: tokenOf(as) }] : [];
  const context = await browser.newContext({
    viewport: { width: 1200, height: 800 },
    locale: "en-GB",
    timezoneId: "Europe/Berlin",
    storageState: { cookies: [], origins: [{ origin: new URL(origin).origin, localStorage }] },
    ...options,
  });
  context.setDefaultTimeout(patience);
  /** @type {string[]} */
  const faults = [];
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (message) => /Content Security Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => request.url().startsWith(origin) || faults.push(`called ${request.url()}`));
  context.on(
    "request",
    (request) => (request.url() + request.frame().url()).includes(tokenOf("")) && faults.push("a token is in an address"),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(origin + address);
  return page;
}

/** Repeats some assertions until they pass. @param {() => unknown} check */
export async function eventually(check) {
  for (const deadline = Date.now() + patience; ; await setTimeout(50)) {
    try {
      return void (await check());
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Returns an element's text with single spaces, and without the marks that isolate names. @param {Locator} locator */
export const textOf = async (locator) => (await locator.innerText()).replace(/[\u2068\u2069]/g, "").replace(/\s+/g, " ");

/** Waits until a page or a part of it shows some text. @param {Page | Locator} where @param {string | RegExp} wanted */
export function sees(where, wanted) {
  return eventually(async () => {
    const text = await textOf("goto" in where ? where.locator("body") : where);
    assert.ok(typeof wanted === "string" ? text.includes(wanted) : wanted.test(text), `expected ${wanted} in: ${text.slice(0, 2000)}`);
  });
}

/** @param {Page | Locator} where @param {string} name */
export const button = (where, name) => where.getByRole("button", { name, exact: true });

/** @param {Page | Locator} where @param {string} name */
export const follow = (where, name) => where.getByRole("link", { name, exact: true }).click();

/** @param {Page} page */
export const dialog = (page) => page.getByRole("dialog");

/** Opens a change's dialog, and fills its fields by label. @param {Page} page @param {string} opener @param {Record<string, string>} [fields] */
export async function begin(page, opener, fields = {}) {
  await button(page, opener).click();
  for (const [label, value] of Object.entries(fields)) await dialog(page).getByLabel(label, { exact: true }).fill(value);
}

/** Confirms the open dialog, and waits for success. @param {Page} page @param {string} verb */
export async function confirm(page, verb) {
  await button(dialog(page), verb).click();
  await dialog(page).waitFor({ state: "detached" });
  await sees(page.locator("#toast"), "Done:");
}

/** Checks that a view fits its window's width, and may save a picture of it. @param {Page} page @param {string} name */
export async function look(page, name) {
  const folder = process.env.CONSOLE_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  assert.ok(width <= (page.viewportSize()?.width ?? 0), `${name} is ${width} pixels wide`);
}
