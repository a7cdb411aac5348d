// One SKU: its counts, chart and rules, and its seats if it has any.

import { ruleButtons } from "../changes/rules.js";
import { askRestock } from "../changes/stock.js";
import { readPools, readStock } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, int, limits, plural, sentence } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { record, saleFigures } from "../ui/chart.js";
import { button, card, facts, heading, hint, link, notice } from "../ui/parts.js";
import { stockStatus } from "../ui/status.js";
import { seatCards } from "./seats.js";

/** @param {string} catalog @param {pb.Stock} stock */
function details(catalog, { sku, total, on_hand, shipped, draws_from = [] }) {
  const pools = draws_from.map((pool) =>
    h("div", {}, `${count(pool.quantity)} × `, link(pool.sku, href("sku", { catalog, sku: pool.sku }))),
  );
  return card(
    "Details",
    h("a", { href: href("history", { catalog, sku }) }, "Who changed this SKU"),
    facts([
      ["Total", count(total)],
      ["On the shelf", count(on_hand)],
      ["Shipped", count(shipped)],
      ["Each unit takes", pools.length > 0 && pools],
    ]),
  );
}

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function skuView(frame, { sku = "" }) {
  const { page, catalog } = frame;
  const key = `${catalog} ${sku}`;
  const region = () => h("div", { class: "region" });
  const [seats, figures, blocks, rest] = [region(), region(), region(), region()];
  const top = live(page, 1000, async (show, signal) => {
    const stock = await readStock(catalog, sku, signal);
    const pools = await readPools(catalog, [stock], signal);
    const rules = limits(stock.rules).join(" · ");
    const restock = !stock.seated && button("Restock", () => askRestock(catalog, sku));
    const advice = h("p", {}, "More is held and sold than there is. Restock it, or return some orders.");
    record(key, stock);
    const [counts, chart] = saleFigures(key, stock);
    show(
      heading("h2", sku, stockStatus(frame.now, stock, pools), restock, ruleButtons({ catalog, sku }, stock.rules)),
      rules && hint(sentence(rules)),
      int(stock.shortfall) > 0 && notice("bad", `Short by ${plural(stock.shortfall, "unit")}`, advice),
      counts,
    );
    if (stock.seated && !seats.hasChildNodes()) {
      const cards = seatCards(frame, sku);
      render(seats, cards.map);
      render(blocks, cards.blocks);
    }
    render(figures, chart);
    render(rest, details(catalog, stock));
  });
  top.classList.add("frame");
  return [top, seats, figures, blocks, rest];
}
