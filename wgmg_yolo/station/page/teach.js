// Teaching a model, switching to it, and calibrating colours.

import { $, api, fields, fillSelect, fillTable, make, percent } from "./common.js";

const chosenProfile = $("teaching").elements.profile;
let lots = [];
let polling;

export async function showTeach() {
  chosenProfile.value = $("settings").elements.profile.value;
  lots = (await api("lots")).map((lot) => lot.lot);
  if (!$("classes").children.length) for (const name of ["normal", "stale"]) addClass(name);
  for (const select of $("classes").querySelectorAll("select")) fillSelect(select, lots);
  await refresh();
}

function addClass(value) {
  const [name, lot] = [make("input", { value, required: true }), make("select", { required: true })];
  fillSelect(lot, lots);
  $("classes").append(make("div", { className: "row" }, make("label", {}, "Class", name), make("label", {}, "Its lot", lot)));
}

async function choose(profile, model) {
  await api("choices", "PUT", { profile, model });
  await refresh();
}

async function refresh() {
  clearTimeout(polling);
  if ($("teach").hidden) return;
  polling = setTimeout(refresh, 5000); // in case the station is restarting
  const [{ history }, jobs] = await Promise.all([api("choices"), api("jobs")]);
  const [current, before] = history[chosenProfile.value].toReversed();
  $("current").textContent = current;
  Object.assign($("back"), { hidden: !before, textContent: `Go back to ${before}` });
  $("jobs").replaceChildren(...jobs.map((job) => make("article", {}, ...describe(job, history))));
  clearTimeout(polling);
  if (jobs.some((job) => !job.result)) polling = setTimeout(refresh, 1000);
}

function describe({ kind, request, stage, done, result }, history) {
  const title = make("b", {}, kind === "teach" ? `Teaching ${request.profile}` : `Calibrating ${request.name}`);
  if (!result) return [title, `: ${stage || "starting"}`, make("progress", { value: done, ariaLabel: stage })];
  if (result.error) return [title, ` failed: ${result.error}`];
  if (kind !== "teach") {
    const shares = Object.entries(result.accuracy).map(([name, share]) => `${name} ${percent(share)}`);
    return [title, ` is done, and the profile can be chosen. Classed right: ${shares.join(", ")}.`];
  }
  const [old, taught] = result.models;
  const inUse = (model) => history[result.profile]?.at(-1) === model;
  const action = (model) => (inUse(model) ? "in use" : make("button", { onclick: () => choose(result.profile, model) }, `Switch to ${model}`));
  const table = make("table");
  const row = ({ model, f1, count_mae: error }) => [model, percent(f1 ?? 0), error.toFixed(1), action(model)];
  fillTable(table, ["Model", "Objects right (F1)", "Mean count error", ""], result.models.map(row));
  const advice = (taught.f1 ?? 0) + 0.005 < old.f1 ? "The new model is worse: allow more minutes or add photos." : "The new model is no worse.";
  return [title, ` is done. Photos learned from: ${result.taught}; compared on: ${result.held_out}. ${advice}`, table];
}

const submitting = (path, request) => async (event) => {
  event.preventDefault();
  await api(path, "POST", request(fields(event.target)));
  await refresh();
};
const classes = () => [...$("classes").children].map((row) => [...row.querySelectorAll("input, select")].map((field) => field.value));
$("teaching").onsubmit = submitting("teach", (given) => given);
$("calibration").onsubmit = submitting("calibrate", ({ name }) => ({ name, profile: chosenProfile.value, classes: Object.fromEntries(classes()) }));
$("more-classes").onclick = () => addClass("");
$("back").onclick = () => choose(chosenProfile.value, null);
chosenProfile.onchange = refresh;
