// A photo with its marks, to zoom and pan by mouse, fingers or keys.

import { drawMarks } from "./marks.js";

const REST_MS = 90; // While the view moves, the last sharp frame is only shifted; it is drawn anew at rest.
const STEPS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewer {
  marks = [];
  extra = []; // the chosen object, or an outline that is not stored yet
  view = { x: 0, y: 0, scale: 1 }; // the photo's pixel in the middle, and screen pixels for each of the photo's
  #pointers = new Map();
  #sharp = document.createElement("canvas");
  #sharpView = null;
  #size = [1, 1];
  #travel = 0;
  #frame;
  #rest;
  #image;

  constructor(canvas, onPick) {
    Object.assign(this, { canvas, onPick, context: canvas.getContext("2d") });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#travel = this.#pointers.size ? Infinity : 0;
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointerup = (event) => {
      const tapped = this.#pointers.delete(event.pointerId) && this.#travel < 6 && event.button === 0;
      if (tapped && this.#image) this.#pick(event.offsetX, event.offsetY);
    };
    const wheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), [event.offsetX, event.offsetY]);
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.onfocus = canvas.onblur = () => this.#moved();
  }

  /** `image` may have fewer pixels than the photo's `width` and `height`. */
  show(image, width, height) {
    [this.#image, this.#size, this.extra] = [image, [width, height], []];
    this.fit();
    this.redraw();
  }

  get #middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  get #fitting() {
    return 2 * Math.min(...this.#middle.map((half, axis) => half / this.#size[axis]));
  }

  fit() {
    this.fitted = this.#fitting;
    this.view = { x: this.#size[0] / 2, y: this.#size[1] / 2, scale: this.#fitting };
    this.#moved();
  }

  lookAt([x0, y0, x1, y1]) {
    const scale = Math.max(this.view.scale, 70 / Math.max(x1 - x0, y1 - y0, 8));
    this.view = { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale };
    this.redraw();
  }

  zoom(factor, at = this.#middle) {
    const [x, y] = this.#inPhoto(...at);
    const scale = Math.min(Math.max(this.view.scale * factor, 0.5 * this.#fitting), 24);
    this.view = { x, y, scale };
    this.#pan(at[0] - this.#middle[0], at[1] - this.#middle[1]);
  }

  /** The smallest object's mark at a pixel of the photo. */
  objectAt([x, y]) {
    const width = ({ box }) => box[2] - box[0];
    const near = this.marks.filter(({ index, box }) => index >= 0 && x >= box[0] && x < box[2] && y >= box[1] && y < box[3]);
    return near.filter(({ path }) => this.context.isPointInPath(path, x + 0.5, y + 0.5)).sort((a, b) => width(a) - width(b))[0];
  }

  redraw() {
    const { width, height } = this.canvas;
    if (!width || !height) return;
    const context = Object.assign(this.#sharp, { width, height }).getContext("2d");
    const [left, top] = this.#inPhoto(0, 0);
    const [right, bottom] = this.#inPhoto(this.canvas.clientWidth, this.canvas.clientHeight);
    this.#place(context);
    if (this.#image) context.drawImage(this.#image, 0, 0, ...this.#size);
    const seen = this.marks.filter(({ box }) => box[2] > left && box[0] < right && box[3] > top && box[1] < bottom);
    drawMarks(context, seen, 1 / this.view.scale);
    this.#sharpView = { ...this.view, area: [left, top, right - left, bottom - top] };
    this.paint();
  }

  paint() {
    const { context, canvas } = this;
    context.clearRect(0, 0, canvas.width, canvas.height);
    if (!this.#image || !this.#sharpView) return;
    context.save();
    this.#place(context);
    if (["x", "y", "scale"].some((key) => this.view[key] !== this.#sharpView[key])) {
      context.imageSmoothingEnabled = false;
      context.drawImage(this.#image, 0, 0, ...this.#size);
    }
    context.drawImage(this.#sharp, ...this.#sharpView.area);
    for (const [colour, width] of [["black", 6], ["white", 3]]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width / this.view.scale });
      for (const path of [...this.extra, ...(canvas.matches(":focus-visible") ? [this.cross(this.view)] : [])]) context.stroke(path);
    }
    context.restore();
  }

  cross({ x, y }) {
    const arm = 11 / this.view.scale;
    return new Path2D(`M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}`);
  }

  #place(context) {
    const scale = this.view.scale * devicePixelRatio;
    const { width, height } = this.canvas;
    context.setTransform(scale, 0, 0, scale, width / 2 - this.view.x * scale, height / 2 - this.view.y * scale);
  }

  #inPhoto(x, y) {
    const [{ scale }, middle] = [this.view, this.#middle];
    return [this.view.x + (x - middle[0]) / scale, this.view.y + (y - middle[1]) / scale];
  }

  #pick(x, y) {
    const point = this.#inPhoto(x, y).map(Math.floor);
    if (point.every((value, axis) => value >= 0 && value < this.#size[axis])) this.onPick(point);
  }

  #pan(dx, dy) {
    const within = (value, axis) => Math.min(Math.max(value, 0), this.#size[axis]);
    const { x, y, scale } = this.view;
    this.view = { x: within(x - dx / scale, 0), y: within(y - dy / scale, 1), scale };
    this.#moved();
  }

  #moved() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.paint());
    clearTimeout(this.#rest);
    this.#rest = setTimeout(() => this.redraw(), REST_MS);
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = [event.offsetX, event.offsetY];
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.#pointers.set(event.pointerId, now);
    this.#travel += apart(before, now);
    if (other) this.zoom(apart(now, other) / Math.max(apart(before, other), 1), other);
    else this.#pan(now[0] - before[0], now[1] - before[1]);
  }

  #key(event) {
    const actions = {
      "+": () => this.zoom(1.4),
      "=": () => this.zoom(1.4),
      "-": () => this.zoom(1 / 1.4),
      0: () => this.fit(),
      Enter: () => this.#pick(...this.#middle),
    };
    const step = STEPS[event.key]?.map((sign) => sign * (event.shiftKey ? 100 : 10));
    const action = step ? () => this.#pan(...step) : actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || !this.#image) return;
    event.preventDefault();
    action();
  }

  #resize() {
    const { clientWidth, clientHeight } = this.canvas;
    if (!clientWidth) return;
    const wasWhole = !(this.view.scale > 1.01 * this.fitted);
    Object.assign(this.canvas, { width: clientWidth * devicePixelRatio, height: clientHeight * devicePixelRatio });
    this.fitted = this.#fitting;
    if (wasWhole) this.fit();
    this.redraw();
  }
}
