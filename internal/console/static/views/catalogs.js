// All catalogs, with the frozen and the fastest first, and Redis's memory.

import { askCreate } from "../changes/stock.js";
import { call, unless } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { bytes, count, int, plural, rate } from "../lib/format.js";
import { live } from "../lib/live.js";
import { amend, href } from "../lib/route.js";
import { actions, button, heading, hint, link, notice, progress, searchBox, table, tile, tiles } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { catalogStatus } from "../ui/status.js";

/** @typedef {pb.Catalog & {speed?: number, readAt: number}} Row A catalog, with its changes in a second. */

const rowsPerStep = 50;
const mostNotices = 3;

/** @param {pb.Catalog} catalog */
const needsHelp = (catalog) => Boolean(catalog.error || (catalog.frozen && !catalog.freeze?.moved_to));

/** Sorting is stable, so the idle stay in order of name. @param {Row} a @param {Row} b */
const byUrgency = (a, b) => Number(needsHelp(b)) - Number(needsHelp(a)) || int(b.speed) - int(a.speed);

/** @param {Row[]} before @param {AbortSignal} signal @param {(rows: Row[]) => void} onPage */
async function readAll(before, signal, onPage) {
  const last = new Map(before.map((row) => [row.name, row]));
  /** @type {Row[]} */
  const rows = [];
  let page_token = "";
  do {
    const page = await call("ListCatalogs", { page_size: 1000, page_token }, signal);
    const readAt = performance.now();
    for (const catalog of page.catalogs ?? []) {
      const old = last.get(catalog.name);
      const speed = old && Math.max(0, ((int(catalog.sequence) - int(old.sequence)) * 1000) / (readAt - old.readAt));
      rows.push({ ...catalog, speed, readAt });
    }
    page_token = page.next_page_token ?? "";
    if (page_token) onPage(rows);
  } while (page_token);
  return rows.sort(byUrgency);
}

/** @type {import("../ui/parts.js").Column<Row>[]} */
const columns = [
  { title: "Catalog", cell: (c) => link(c.name, href("sale", { catalog: c.name })) },
  { title: "Status", cell: catalogStatus },
  { title: "Changes/s", kind: "number", cell: (c) => (c.speed ? rate(c.speed) : "") },
  { title: "Available", kind: "number", cell: (c) => count(c.totals?.available) },
  { title: "Held", kind: "number", cell: (c) => count(c.totals?.held) },
  { title: "Sold", kind: "number", cell: (c) => count(c.totals?.sold) },
  { title: "Progress", kind: "extra", cell: (c) => progress(c.totals) },
  { title: "Readers’ lag", kind: "number", cell: (c) => c.reader_lag !== undefined && count(c.reader_lag) },
];

/** @param {pb.GetMemoryResponse} memory */
const fullness = ({ used_bytes, limit_bytes }) => (int(limit_bytes) > 0 ? int(used_bytes) / int(limit_bytes) : 0);

/** @param {Row[]} rows @param {pb.GetMemoryResponse | undefined} memory */
function summary(rows, memory) {
  const troubled = rows.filter(needsHelp);
  const slowest = rows.filter((row) => row.reader_lag !== undefined).sort((a, b) => int(b.reader_lag) - int(a.reader_lag))[0];
  const share = memory && int(memory.limit_bytes) > 0 && `${count(100 * fullness(memory))}% of ${bytes(memory.limit_bytes)}`;
  const fullAdvice = "At its limit, new orders are refused. Give Redis more memory, or set a retention on the largest catalogs.";
  return [
    tiles(
      tile("Catalogs", count(rows.length), troubled.length > 0 ? `${count(troubled.length)} frozen or unreadable` : "None frozen"),
      tile("Changes a second", rate(rows.reduce((sum, row) => sum + int(row.speed), 0)), "In all catalogs"),
      tile("Readers’ lag", slowest ? count(slowest.reader_lag) : "–", slowest ? `Events, in ${slowest.name}` : "There are no readers"),
      memory && tile("Redis’s memory", int(memory.used_bytes) > 0 ? bytes(memory.used_bytes) : "–", share || "No limit is known"),
    ),
    memory && fullness(memory) >= 0.9 && notice("warn", "Redis is nearly full", h("p", {}, fullAdvice)),
    troubled.slice(0, mostNotices).map(({ name, error }) => {
      const advice = h("a", { href: href("sale", { catalog: name }) }, "See what to do");
      return notice("bad", `${name} ${error ? "cannot be read" : "is frozen"}`, h("p", {}, "It takes no orders or payments. ", advice));
    }),
  ].flat();
}

/** @param {AbortSignal} page @param {import("../lib/route.js").Params} params */
export function catalogsView(page, { q = "" }) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {pb.GetMemoryResponse | undefined} */
  let memory;
  let maySeeMemory = true;
  let shown = rowsPerStep;
  const found = h("div", { class: "region", key: "found" });
  const redraw = () => render(found, list());

  function list() {
    const matches = rows.filter((row) => row.name?.includes(q.toLowerCase()));
    if (rows.length === 0)
      return [empty("No catalogs yet", "Create a SKU to make the first one. A token may be limited to some catalogs.")];
    if (matches.length === 0) return [empty("No catalog matches", "Try another part of its name.")];
    const more = button("Show more", () => {
      shown += rowsPerStep;
      redraw();
    });
    return [
      table(matches.slice(0, shown), (row) => row.name, columns),
      matches.length > shown && actions(more, hint(`${count(shown)} of ${plural(matches.length, "catalog")}`)),
    ];
  }

  const search = searchBox("Find a catalog", q, (text) => {
    q = text;
    amend("catalogs", { q });
    redraw();
  });
  const region = live(page, 2000, async (show, signal) => {
    if (maySeeMemory) memory = await unless(call("GetMemory", {}, signal), "ERROR_REASON_PERMISSION_DENIED");
    maySeeMemory = memory !== undefined;
    const isFirst = rows.length === 0;
    rows = await readAll(
      rows,
      signal,
      (some) => isFirst && show(summary(some, memory), empty(`Read ${plural(some.length, "catalog")} so far…`)),
    );
    redraw();
    show(summary(rows, memory), found);
  });
  return [
    heading(
      "h1",
      "Catalogs",
      undefined,
      search,
      button("Create a SKU", () => askCreate()),
    ),
    region,
  ];
}
