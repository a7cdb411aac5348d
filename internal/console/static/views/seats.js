// The live seat map of a SKU, on which staff block and free seats.

import { askBlock, askFree, blocksBuyer } from "../changes/seats.js";
import { call } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, few, int, isolate, plural, seatName, time } from "../lib/format.js";
import { Hall, mostChosen } from "../lib/hall.js";
import { seatKey } from "../lib/items.js";
import { live, refresh, watch } from "../lib/live.js";
import { href } from "../lib/route.js";
import { actions, button, card, hint, legend, link, table } from "../ui/parts.js";
import { isTouched, SeatMap } from "../ui/seatmap.js";

const kinds = { free: "Free", taken: "Held or sold", blocked: "Blocked", chosen: "Chosen" };
const mostBlocksListed = 100;
/** A search through every order slows a sale, so a catalog with more events than this gets one only on request. */
const mostEventsSearched = 10_000;
const howToChoose = isTouched
  ? "Tap seats to block or free them."
  : "Click seats to block or free them, or use the arrow keys and Space. Shift chooses a run.";

/** The seat map does not tell blocks from orders, so this looks through holds. @param {pb.ListReservationsRequest} filter @param {AbortSignal} signal */
async function readBlocks(filter, signal) {
  const blocks = [];
  let page_token = "";
  do {
    const page = await call("ListReservations", { ...filter, state: "STATE_HELD", page_size: 1000, page_token }, signal);
    blocks.push(...(page.reservations ?? []).filter((hold) => hold.override));
    page_token = page.next_page_token ?? "";
  } while (page_token);
  return [...new Map(blocks.map((block) => [block.reservation_id, block])).values()];
}

/** @param {import("./frame.js").Frame} frame @param {string} sku */
export function seatCards(frame, sku) {
  const { page, catalog } = frame;
  const hall = new Hall(sku);
  const map = new SeatMap(hall, page, drawChoice);
  const choice = h("div", { class: "toolbar" });
  const cursor = h("p", { class: "hint", role: "status" });
  const blockList = h("div", { class: "region" });

  /** Puts a block's new state in place at once, since a large catalog takes long to look through. @param {pb.Reservation | undefined} old @param {pb.Reservation | undefined} fresh */
  function replaceBlock(old, fresh) {
    const others = hall.blocks.filter(
      ({ reservation_id }) => reservation_id !== old?.reservation_id && reservation_id !== fresh?.reservation_id,
    );
    hall.setBlocks(fresh ? [fresh, ...others] : others);
    drawBlocks();
  }

  /** Orders may have taken from the block since it was listed, so it is read again. @param {pb.Reservation} listed @param {pb.Seat[]} wanted */
  async function free(listed, wanted) {
    const read = call("GetReservation", { catalog, reservation_id: listed.reservation_id }, page);
    const { reservation: block = listed } = await read.catch(() => ({ reservation: listed }));
    replaceBlock(listed, block);
    const has = new Set(hall.seatsOf(block).map(seatKey));
    const seats = wanted.filter((seat) => has.has(seatKey(seat)));
    if (page.aborted || block.state !== "STATE_HELD" || seats.length === 0) return;
    askFree(catalog, sku, block, seats, ({ reservation }) => replaceBlock(block, reservation));
  }

  function drawChoice() {
    const [seats, block] = [hall.chosenSeats(), hall.chosenBlock];
    const change = block
      ? button(`Free ${plural(seats.length, "seat")}`, () => free(block, seats), "primary")
      : button(
          `Block ${plural(seats.length, "seat")}`,
          () => askBlock(catalog, sku, seats, ({ reservation }) => replaceBlock(undefined, reservation)),
          "primary",
        );
    const clear = button("Clear", () => {
      hall.clear();
      drawChoice();
    });
    const full = seats.length >= mostChosen ? `. A block has at most ${count(mostChosen)}.` : "";
    choice.classList.toggle("choice", seats.length > 0);
    render(
      choice,
      hint(seats.length > 0 ? few(seats, seatName, 8) + full : howToChoose),
      actions(
        seats.length > 0 && [change, clear],
        actions(
          button("Zoom out", () => map.zoom(-1), "quiet"),
          button("Zoom in", () => map.zoom(1), "quiet"),
        ),
      ),
    );
    const reason = hall.block(map.cursor)?.metadata?.reason;
    const state = [kinds[hall.kind(map.cursor)], reason && isolate(reason), hall.isChosen(map.cursor) && "chosen"]
      .filter(Boolean)
      .join(", ");
    render(cursor, hall.rows.length > 0 && `Seat ${seatName(hall.seat(map.cursor))}: ${state}`);
    map.redraw();
  }

  /** @type {import("../ui/parts.js").Column<pb.Reservation>[]} */
  const columns = [
    { title: "Block", cell: (b) => link(b.metadata?.reason ?? b.reservation_id, href("order", { catalog, id: b.reservation_id })) },
    { title: "Seats", cell: (b) => few(hall.seatsOf(b), seatName, 6) },
    { title: "Until", cell: (b) => time(b.expire_time) },
    { title: "Action", kind: "number", cell: (b) => button("Free all", () => free(b, hall.seatsOf(b))) },
  ];

  function drawBlocks() {
    const listed = hall.blocks
      .toSorted((a, b) => Date.parse(b.create_time ?? "") - Date.parse(a.create_time ?? ""))
      .slice(0, mostBlocksListed);
    const note = hall.blocks.length > listed.length && hint(`The newest ${count(listed.length)} of ${count(hall.blocks.length)}`);
    render(
      blockList,
      listed.length > 0 &&
        card(
          "Blocks",
          note,
          table(listed, (b) => b.reservation_id, columns),
        ),
    );
    drawChoice();
  }

  const seats = live(page, 2000, (show, signal) =>
    watch("WatchSeats", { catalog, sku }, signal, ({ rows = [] }, first) => {
      hall.setRows(rows, first);
      if (first) show(map.element, cursor, choice);
      drawChoice();
    }),
  );
  let wantsAll = false;
  function findAll() {
    wantsAll = true;
    refresh();
  }
  /** @param {import("../lib/live.js").Show} show @param {AbortSignal} signal */
  async function followBlocks(show, signal) {
    const all = wantsAll || int(frame.now.sequence) <= mostEventsSearched;
    if (wantsAll) show(hint("Searching every order for blocks…"));
    hall.setBlocks(await readBlocks({ catalog, sku, buyer_id: all ? "" : blocksBuyer }, signal));
    drawBlocks();
    show(!all && actions(button("Find other blocks", findAll), hint("Blocks that were not made in the console show as held.")));
  }
  return { map: card("Seats", legend(kinds), seats), blocks: [blockList, live(page, 30_000, followBlocks, { optional: true })] };
}
