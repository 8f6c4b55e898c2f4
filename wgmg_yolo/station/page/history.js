// Search, lots, trends and exports.

import { $, api, fields, fillTable, make, percent, query, words } from "./common.js";

const PAGE = 100;
const when = (time) => new Date(time).toLocaleString();
const exportLink = (name, wanted, text = name) => make("a", { href: `api/export/${name}?${query(wanted)}` }, text);
let photos = [];
let asked = 0;

export async function showHistory() {
  const [wanted, turn] = [fields($("search")), ++asked];
  const paths = [`photos?${query(wanted)}`, `lots?${query({ text: wanted.text })}`, `trends?${query(wanted)}`];
  const [found, lots, days] = await Promise.all(paths.map((path) => api(path)));
  if (turn !== asked) return;
  photos = [];
  listPhotos(found);
  $("exports").replaceChildren("Export:", ...["images.csv", "objects.csv", "lots.csv"].map((name) => exportLink(name, wanted)));
  const shares = (lot) => Object.entries(lot).filter(([name, share]) => name.endsWith("_share") && share > 0);
  const row = (lot) => [
    ...[lot.lot, when(lot.received), lot.profile, make("b", {}, lot.verdict), lot.grade, lot.photos, lot.count],
    shares(lot).map(([name, share]) => `${words(name.slice(0, -6))} ${percent(share)}`).join(", "),
    exportLink("report.html", { lot: lot.lot }, "Report"),
  ];
  fillTable($("lots"), ["Lot", "Last photo", "Profile", "Verdict", "Grade", "Photos", "Count", "Shares", ""], lots.map(row));
  const names = new Set(days.flatMap((day) => Object.keys(day).filter((name) => name !== "day" && day[name] > 0)));
  $("trends").replaceChildren(...[...names].map((name) => chart(name, days.filter((day) => name in day))));
}

function listPhotos(page) {
  photos.push(...page);
  const row = (photo) => [
    make("a", { href: `#inspect/${photo.id}` }, photo.name),
    ...[when(photo.received), photo.lot, photo.sample, photo.status, photo.count, photo.columns.grade, photo.note],
  ];
  fillTable($("photos"), ["Photo", "Time", "Lot", "Sample", "Status", "Count", "Grade", "Note"], photos.map(row));
  $("older").hidden = page.length < PAGE;
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart(name, days) {
  const shown = name.endsWith("_share") ? percent : String;
  const [times, top] = [days.map((day) => Date.parse(day.day)), Math.max(...days.map((day) => day[name]))];
  const across = (time) => (times.length > 1 ? 50 + (240 * (time - times[0])) / (times.at(-1) - times[0]) : 170);
  const points = days.map((day, at) => [across(times[at]), 100 - (85 * day[name]) / top]);
  const text = (x, y, anchor, content) => shape("text", { x, y, "text-anchor": anchor, "font-size": 11 }, content);
  const dot = ([cx, cy], at) => shape("circle", { cx, cy, r: 3, fill: "#1a5fd0" }, shape("title", {}, `${days[at].day}: ${shown(days[at][name])}`));
  const picture = shape(
    "svg",
    { viewBox: "0 0 300 118", role: "img", "aria-label": `${words(name)} by day, last ${shown(days.at(-1)[name])}` },
    shape("path", { d: "M45 10V100H295", stroke: "#8b94a0", fill: "none" }),
    shape("polyline", { points: points.join(" "), stroke: "#1a5fd0", "stroke-width": 2, fill: "none" }),
    ...points.map(dot),
    ...[text(42, 19, "end", shown(top)), text(42, 102, "end", "0"), text(45, 114, "start", days[0].day), text(295, 114, "end", days.at(-1).day)],
  );
  return make("figure", {}, make("figcaption", {}, `${words(name)}, by day`), picture);
}

$("search").onsubmit = (event) => event.preventDefault();
$("search").oninput = showHistory;
$("older").onclick = async () => listPhotos(await api(`photos?${query({ ...fields($("search")), before: photos.at(-1).id })}`));
