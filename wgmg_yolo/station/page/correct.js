// The viewer's tools: looking at an object, and correcting.

import { $, api, complain, fillSelect, make, words } from "./common.js";
import { KINDS, classStyles, drawMarks, marksOf, pathOf } from "./marks.js";
import { Viewer } from "./viewer.js";

const tools = [...document.querySelectorAll("[name=tool]")];
let current = null; // the photo, its drawing, and who is told of its new results
let firstHalf = null; // of a split
let place = -1; // among the doubtful ones
let working = Promise.resolve();

export const viewer = new Viewer($("viewer"), pick);

export function showNothing() {
  current = firstHalf = null;
  viewer.marks = [];
  viewer.show(null, 1, 1);
  Object.assign($("tools"), { disabled: true });
  $("machine").checked = false;
  $("legend").replaceChildren();
  $("traits").replaceChildren();
}

export async function showDrawing(photo, onResult) {
  const mine = (current = { photo, onResult });
  const image = make("img", { src: `api/photos/${photo.id}/image` });
  await Promise.all([image.decode(), refresh(mine)]);
  const bitmap = await createImageBitmap(image);
  if (current !== mine) return;
  viewer.show(bitmap, mine.drawing.width, mine.drawing.height);
  $("tools").disabled = false;
}

async function refresh(mine) {
  const drawing = await api(`photos/${mine.photo.id}/objects?machine=${$("machine").checked}`);
  if (current !== mine) return;
  mine.drawing = drawing;
  Object.assign(viewer, { marks: marksOf(drawing), extra: [] });
  viewer.redraw();
  fillSelect($("label"), drawing.labels);
  $("label").hidden = $("label-tool").hidden = !drawing.labels.length;
  $("undo").disabled = !mine.photo.corrections.length;
  $("traits").replaceChildren();
  const counted = (style) => viewer.marks.filter((mark) => mark.style === style).length;
  const classes = classStyles(drawing.names).map((style, at) => [style, drawing.classes.filter((index) => index === at).length]);
  const others = Object.values(KINDS).map((style) => [style, counted(style)]);
  $("legend").replaceChildren(...[...classes, ...others.filter(([, count]) => count)].map(legendItem));
}

function legendItem([style, count]) {
  const sample = make("canvas", { width: 34, height: 26 });
  const mark = { style, text: style.text, box: [0, 0, 34, 26], path: pathOf([[4, 3, 29, 3, 29, 22, 4, 22]]) };
  drawMarks(sample.getContext("2d"), [mark], 1);
  return make("li", {}, sample, `${count} ${style.name}`);
}

function describe(mark) {
  const { traits, names, classes } = current.drawing;
  const known = mark ? Object.entries(traits).map(([name, values]) => [name, values[mark.index]]) : [];
  const rows = [...(mark ? [["class", names[classes[mark.index]]]] : []), ...known.filter(([, value]) => (value ?? "") !== "")];
  $("traits").replaceChildren(...rows.map(([name, value]) => make("tr", {}, make("th", {}, words(name)), make("td", {}, value))));
  viewer.extra = mark ? [mark.path] : [];
  viewer.paint();
}

/** Changes go one after another, in the order of the clicks. */
function change(request) {
  const mine = current;
  $("machine").checked = false;
  working = working
    .then(async () => {
      mine.photo = await request(`photos/${mine.photo.id}`, mine);
      mine.onResult(mine.photo);
    })
    .catch(complain)
    .then(() => refresh(mine))
    .catch(complain);
}

const correct = (correction) => change((path) => api(`${path}/corrections`, "POST", correction));
const undo = () => change((path) => api(`${path}/corrections/last`, "DELETE"));

function pick(point) {
  const kind = tools.find((tool) => tool.checked).value;
  if (kind === "look") return describe(viewer.objectAt(point));
  if (kind === "add") {
    return change(async (path, mine) => {
      const { rings } = await api(`${path}/outline?x=${point[0]}&y=${point[1]}`);
      if (current === mine) Object.assign(viewer, { extra: [pathOf(rings)] }).paint();
      return api(`${path}/corrections`, "POST", { kind, point });
    });
  }
  if (kind !== "split") return correct({ kind, point, label: $("label").value });
  if (firstHalf) correct({ kind, point: firstHalf, other: point });
  else $("note").textContent = "Now click the middle of the other object in that outline.";
  firstHalf = firstHalf ? null : point;
  Object.assign(viewer, { extra: [viewer.cross({ x: point[0], y: point[1] })] }).paint();
}

function nextDoubtful() {
  const places = viewer.marks.filter(({ style }) => [KINDS.doubtful, KINDS.unexplained, KINDS.hole].includes(style));
  if (!places.length) return;
  place = (place + 1) % places.length;
  viewer.lookAt(places[place].box);
  describe(places[place].index >= 0 ? places[place] : null);
}

for (const tool of tools) tool.onchange = () => (firstHalf = null);
$("label").onchange = () => tools.at(-1).click();
$("undo").onclick = undo;
$("confirm").onclick = () => correct({ kind: "confirm" });
$("machine").onchange = () => refresh(current);
$("zoom-in").onclick = () => viewer.zoom(1.6);
$("zoom-out").onclick = () => viewer.zoom(1 / 1.6);
$("viewer").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (current?.drawing && !ctrlKey && !metaKey) ({ n: nextDoubtful, u: undo })[key.toLowerCase()]?.() ?? tools[key - 1]?.click();
});
