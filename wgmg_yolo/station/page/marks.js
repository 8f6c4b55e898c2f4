// How each kind of thing is drawn. Every kind has its own shape or letter as well as its colour.

const COLOURS = ["#00e5ff", "#ffea00", "#76ff03", "#ffffff", "#7aa7ff", "#1de9b6"];
export const KINDS = {
  doubtful: { colour: "#ff9100", text: "?", name: "doubtful" },
  unexplained: { colour: "#ff5cff", dash: [6, 4], name: "no outline" },
  aside: { colour: "#ff9100", text: "×", name: "set aside" },
  hole: { colour: "#ff5cff", fill: "#ff00ffaa", name: "hole, with its missing berries" },
  defect: { colour: "#ff00ff", dash: [3, 2], name: "defect" },
};

/** The first class is plain. The others carry their first letter, or their number where two share a letter. */
export function classStyles(names) {
  const letters = names.map((name) => [...name][0]?.toUpperCase());
  const distinct = new Set(letters.slice(1)).size === names.length - 1;
  const text = (index) => (index ? (distinct ? letters[index] : String(index + 1)) : "");
  return names.map((name, index) => ({ name, colour: COLOURS[index % COLOURS.length], text: text(index) }));
}

/** Rings are x, y, x, y, … through the middles of pixels. */
export function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    path.moveTo(ring[0] + 0.5, ring[1] + 0.5);
    for (let at = 2; at < ring.length; at += 2) path.lineTo(ring[at] + 0.5, ring[at + 1] + 0.5);
    path.closePath();
  }
  return path;
}

/** Everything to draw, each with its box, so that what is out of view can be passed over. */
export function marksOf(drawing) {
  const styles = classStyles(drawing.names);
  const doubtful = new Set(drawing.doubtful);
  const boxed = (style) => (box) => {
    const [x0, y0, x1, y1] = box;
    return { style, box, path: pathOf([[x0, y0, x1, y0, x1, y1, x0, y1]]), text: style.text };
  };
  const ringed = (style, ring, text) => {
    const [xs, ys] = [0, 1].map((axis) => ring.filter((_, at) => at % 2 === axis));
    return { style, text, path: pathOf([ring]), box: [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)] };
  };
  const objects = drawing.rings.map((rings, index) => {
    const own = styles[drawing.classes[index]];
    const text = (drawing.traits.grade?.[index] ?? own.text) + (doubtful.has(index) ? "?" : "");
    return { style: doubtful.has(index) ? KINDS.doubtful : own, box: drawing.boxes[index], path: pathOf(rings), text, index };
  });
  return [
    ...objects,
    ...drawing.set_aside.map(boxed(KINDS.aside)),
    ...drawing.unexplained.map(boxed(KINDS.unexplained)),
    ...drawing.defects.map((ring) => ringed(KINDS.defect, ring)),
    ...drawing.holes.map((hole) => ringed(KINDS.hole, hole.ring, String(hole.missing))),
  ];
}

/** `pixel` is the size of a screen pixel in the context's units. */
export function drawMarks(context, marks, pixel) {
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  for (const { style, path, box } of marks) {
    context.strokeStyle = style.colour;
    context.lineWidth = (box[2] - box[0] > 30 * pixel || style.dash ? 2 : 1) * pixel;
    context.setLineDash((style.dash ?? []).map((length) => length * pixel));
    if (style.fill) {
      context.fillStyle = style.fill;
      context.fill(path);
    }
    context.stroke(path);
  }
  context.setLineDash([]);
  Object.assign(context, { font: `bold ${13 * pixel}px sans-serif`, lineWidth: 3 * pixel, strokeStyle: "black", fillStyle: "white" });
  for (const { text, box } of marks.filter((mark) => mark.text)) {
    const middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    context.strokeText(text, ...middle);
    context.fillText(text, ...middle);
  }
}
