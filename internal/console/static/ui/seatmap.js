// Draws a hall on a canvas, and lets the user choose seats with a pointer or the keyboard.
// Only the seats in sight are drawn, so the cost does not grow with the hall.

import { h } from "../lib/dom.js";

/** @typedef {import("../lib/hall.js").Place} Place */

/** The pixels from one seat to the next, at each zoom. */
const pitches = [6, 9, 13, 18, 24, 30, 40];
/** The pixels for the rows' names, and around the seats. */
const [gutter, margin] = [56, 12];
/** @type {Record<string, [number, number] | undefined>} */
const steps = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -500],
  End: [0, 500],
};

export const isTouched = matchMedia("(pointer: coarse)").matches;

/** @param {number} value @param {number} length */
const within = (value, length) => Math.max(0, Math.min(value, length - 1));

export class SeatMap {
  #canvas = h("canvas");
  #extent = h("div", {}, this.#canvas);
  element = h("div", { class: "seatmap", key: "seatmap", tabindex: 0, role: "application", "aria-label": "Seat map" }, this.#extent);
  /** The seat that the keyboard is on. @type {Place} */
  cursor = { row: 0, seat: 0 };
  /** @type {number | undefined} */
  #zoom;
  #frame = 0;
  #hall;
  #onChoice;

  /** @param {import("../lib/hall.js").Hall} hall @param {AbortSignal} page @param {() => void} onChoice */
  constructor(hall, page, onChoice) {
    this.#hall = hall;
    this.#onChoice = onChoice;
    const sizes = new ResizeObserver(() => this.redraw());
    sizes.observe(this.element);
    page.addEventListener("abort", () => sizes.disconnect());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw(), { signal: page });
    for (const type of ["scroll", "focus", "blur"]) this.element.addEventListener(type, () => this.redraw());
    this.#canvas.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  /** @param {number} by Steps in, or out if negative. */
  zoom(by) {
    const before = this.#pitch;
    const { scrollLeft, scrollTop } = this.element;
    this.#zoom = within(pitches.indexOf(before) + by, pitches.length);
    this.#resize();
    this.element.scrollTo((scrollLeft * this.#pitch) / before, (scrollTop * this.#pitch) / before);
    this.redraw();
  }

  /** Until the user zooms, the widest row fits if it can, with seats that are large enough to hit. */
  get #pitch() {
    const room = this.element.clientWidth - gutter - margin;
    const fitting = pitches.findLastIndex((pitch) => pitch <= 30 && pitch * this.#hall.width <= room);
    return pitches[this.#zoom ?? Math.max(fitting, isTouched ? 4 : 1)] ?? 0;
  }

  /** Returns where a row starts. Rows are centred. @param {number} row @param {number} pitch */
  #left(row, pitch) {
    const room = Math.max(this.element.clientWidth - gutter - margin, this.#hall.width * pitch);
    return gutter + Math.round((room - ((this.#hall.rows[row]?.offsets.at(-1) ?? 0) + 1) * pitch) / 2);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const pitch = this.#pitch;
    const row = Math.floor((event.offsetY + this.element.scrollTop - margin) / pitch);
    const offset = Math.floor((event.offsetX + this.element.scrollLeft - this.#left(row, pitch)) / pitch);
    const place = { row, seat: this.#hall.rows[row]?.offsets.indexOf(offset) ?? -1 };
    if (place.seat < 0 || event.offsetX < gutter) return;
    if (event.shiftKey) this.#hall.chooseBetween(this.cursor, place);
    else this.#hall.choose(place, !this.#hall.isChosen(place));
    this.cursor = place;
    this.#onChoice();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const step = steps[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (step) {
      const row = within(this.cursor.row + step[0], this.#hall.rows.length);
      const place = { row, seat: within(this.cursor.seat + step[1], this.#hall.rows[row]?.offsets.length ?? 0) };
      if (event.shiftKey) this.#hall.chooseBetween(this.cursor, place);
      this.cursor = place;
      this.#revealCursor();
    } else if (event.key === " " || event.key === "Enter") this.#hall.choose(this.cursor, !this.#hall.isChosen(this.cursor));
    else if (event.key === "Escape") this.#hall.clear();
    else return;
    event.preventDefault();
    this.#onChoice();
  }

  #revealCursor() {
    const [pitch, { row, seat }, view] = [this.#pitch, this.cursor, this.element];
    const x = this.#left(row, pitch) + (this.#hall.rows[row]?.offsets[seat] ?? 0) * pitch;
    const y = margin + row * pitch;
    view.scrollTo(
      Math.min(x - gutter, Math.max(view.scrollLeft, x + pitch + margin - view.clientWidth)),
      Math.min(y - margin, Math.max(view.scrollTop, y + pitch + margin - view.clientHeight)),
    );
  }

  #resize() {
    this.#extent.style.width = `${gutter + this.#hall.width * this.#pitch + margin}px`;
    this.#extent.style.height = `${this.#hall.rows.length * this.#pitch + 2 * margin}px`;
  }

  #draw() {
    this.#resize();
    const { clientWidth, clientHeight, scrollLeft, scrollTop } = this.element;
    const pitch = this.#pitch;
    Object.assign(this.#canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    Object.assign(this.#canvas, { width: clientWidth * devicePixelRatio, height: clientHeight * devicePixelRatio });
    const pen = this.#canvas.getContext("2d");
    if (!pen) return;
    const style = getComputedStyle(this.element);
    const colours = Object.fromEntries(colourNames.map((name) => [name, style.getPropertyValue(`--seat-${name}`)]));
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {
      font: `11px ${style.fontFamily}`,
      textAlign: "center",
      textBaseline: "middle",
      lineWidth: 2,
      strokeStyle: style.color,
    });
    let inUse = "";
    /** Setting a colour costs more than filling a seat, and neighbours are mostly alike. @param {typeof colourNames[number]} name */
    const use = (name) => {
      if (name !== inUse) pen.fillStyle = colours[name] ?? "";
      inUse = name;
      return pen;
    };
    const showsCursor = this.element.matches(":focus-visible");
    const first = Math.max(0, Math.floor((scrollTop - margin) / pitch));
    const rows = this.#hall.rows.slice(first, first + Math.ceil(clientHeight / pitch) + 1);
    const size = pitch - Math.ceil(pitch / 8);
    rows.forEach(({ name, labels, offsets }, i) => {
      const row = first + i;
      const [left, y] = [this.#left(row, pitch) - scrollLeft, margin + row * pitch - scrollTop];
      offsets.forEach((offset, seat) => {
        const x = left + offset * pitch;
        if (x < gutter - 2 || x > clientWidth) return;
        const kind = this.#hall.isChosen({ row, seat }) ? "chosen" : this.#hall.kind({ row, seat });
        use(kind);
        square(pen, x, y, size);
        if (showsCursor && row === this.cursor.row && seat === this.cursor.seat) pen.strokeRect(x - 1, y - 1, size + 2, size + 2);
        if (pitch >= 24) use(`${kind}-text`).fillText(labels[seat] ?? String(seat + 1), x + size / 2, y + size / 2 + 1, size - 4);
      });
      const nameAt = Math.max(this.#left(row, pitch) - (this.#hall.width - (offsets.at(-1) ?? 0) - 1) * (pitch / 2) - scrollLeft, gutter);
      if (row % Math.ceil(13 / pitch) === 0) use("row").fillText(name, nameAt - gutter / 2, y + size / 2 + 1, gutter - 8);
    });
  }
}

const colourNames = /** @type {const} */ ([
  "row",
  "free",
  "blocked",
  "taken",
  "chosen",
  "free-text",
  "blocked-text",
  "taken-text",
  "chosen-text",
]);

/** Small squares are many, and round corners would not show on them. @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} size */
function square(pen, x, y, size) {
  if (size < 12) return pen.fillRect(x, y, size, size);
  pen.beginPath();
  pen.roundRect(x, y, size, size, size / 4);
  pen.fill();
}
