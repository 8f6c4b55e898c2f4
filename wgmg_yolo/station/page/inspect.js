// Sending photos, and showing a photo's result.

import { $, api, complain, fields, fillSelect, make, patiently, percent, query, words } from "./common.js";
import { showDrawing, showNothing } from "./correct.js";

const form = $("settings");
const REMEMBERED = ["profile", "lot", "scale_kind", "scale", "grader", "defects", "object_size"];
let shown = null; // the photo on the screen
let retaking = null; // the photo that the next file replaces
let sending = Promise.resolve();

for (const [name, value] of Object.entries(JSON.parse(localStorage.settings ?? "{}"))) {
  form.elements[name].value = form.elements[name].dataset.wanted = value;
}
form.onsubmit = (event) => event.preventDefault();
form.onchange = () => (localStorage.settings = JSON.stringify(fields(form), REMEMBERED));

export async function showInspect(choices) {
  fillSelect(form.elements.model, choices.model, "the profile's current one");
  for (const kind of ["grader", "defects"]) fillSelect(form.elements[kind], choices[kind], "none");
  await listRecent();
}

async function listRecent() {
  const item = (photo) => {
    const outcome = photo.status === "queued" ? "waiting" : `${photo.count ?? ""} ${photo.status}`;
    const properties = { type: "button", ariaCurrent: photo.id === shown?.id ? "true" : null, onclick: () => openPhoto(photo.id) };
    return make("li", {}, make("button", properties, `${photo.name}: ${outcome}`));
  };
  $("recent").replaceChildren(...(await api("photos")).slice(0, 12).map(item));
}

export async function openPhoto(id) {
  shown = { id };
  showNothing();
  history.replaceState(null, "", `#inspect/${id}`);
  let photo = await patiently(`photos/${id}`);
  while (shown.id === id) {
    showResult(photo);
    if (photo.status !== "queued") return photo.status === "error" || showDrawing(photo, showResult);
    photo = await patiently(`photos/${id}?wait=true`);
  }
}

function showResult(photo) {
  if (photo.id !== shown.id) return;
  shown = photo;
  const { verdict, columns } = photo;
  const queued = photo.status === "queued";
  const word = queued ? "…" : (photo.status === "ok" && verdict.verdict) || photo.status;
  const grade = columns.grade ?? verdict.grade;
  const shares = Object.keys(photo.shares).filter((name) => columns[`${name}_share`] > 0);
  const corrected = photo.corrections.length ? ` The machine counted ${photo.machine_count}.` : "";
  $("result").className = word.split(" ")[0];
  $("verdict-of").textContent = word === photo.status ? "Status" : photo.lot ? `Verdict on lot ${photo.lot}` : "Verdict";
  $("verdict").textContent = word.toUpperCase();
  $("count").textContent = photo.count ?? "–";
  $("grade-box").hidden = !grade;
  $("grade").textContent = grade ?? "";
  $("name").textContent = photo.name + (photo.replaced ? " (not in use)" : "");
  $("shares").textContent = shares.map((name) => `${words(name)} ${percent(columns[`${name}_share`])}`).join(", ");
  $("time").textContent = queued ? `Inspecting; ${photo.ahead} photos are ahead.` : `${photo.seconds.toFixed(1)} s by ${photo.settings.model}.${corrected}`;
  $("note").textContent = words([photo.note || (queued ? "" : verdict.reason), columns.grade_note].filter(Boolean).join("; "));
  $("progress").hidden = !queued;
  $("photo-actions").hidden = queued;
  $("photo-report").hidden = photo.status === "error";
  $("photo-report").href = `api/photos/${photo.id}/export/report.html`;
  listRecent();
}

/** Settings are read now, since the operator may change them for the next sample while these are still on their way. */
function send(files) {
  const { scale_kind: kind, scale, ...settings } = fields(form);
  if (!form.reportValidity()) return;
  if (Boolean(kind) !== Boolean(scale)) return complain(new Error("A scale needs both its source and its value."));
  const given = retaking ? { ...retaking.settings, retake_of: retaking.id } : { ...settings, ...(kind && { [kind]: scale }) };
  for (const file of retaking ? files.slice(0, 1) : files) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const path = `photos?${query({ ...given, name: file.name.slice(-200), key })}`;
    $("progress").hidden = false;
    sending = sending
      .then(() => patiently(path, "POST", file))
      .then((photo) => void openPhoto(photo.id))
      .catch((error) => {
        $("progress").hidden = true;
        complain(new Error(`${file.name} was not accepted: ${error.message}`));
      });
  }
  retaking = null;
}

function pickFiles(fromCamera) {
  $("files").toggleAttribute("capture", fromCamera);
  $("files").click();
}

async function shoot() {
  // Browsers give a live picture only to this machine or over HTTPS. A phone then opens its own camera.
  if (!navigator.mediaDevices) return pickFiles(true);
  const wanted = { facingMode: "environment", width: { ideal: 4096 }, height: { ideal: 3072 } };
  const [dialog, video] = [$("camera"), $("camera").querySelector("video")];
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
  await video.play();
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  const still = make("canvas", { width: video.videoWidth, height: video.videoHeight });
  still.getContext("2d").drawImage(video, 0, 0);
  for (const track of video.srcObject.getTracks()) track.stop();
  const name = `camera-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.jpg`;
  if (dialog.returnValue) still.toBlob((blob) => send([new File([blob], name)]), "image/jpeg", 0.95);
}

const starting = (replaces, action) => () => {
  retaking = replaces ? shown : null;
  return action();
};
$("choose").onclick = starting(false, () => pickFiles(false));
$("retake").onclick = starting(true, () => pickFiles(false));
$("shoot").onclick = starting(false, shoot);
$("reshoot").onclick = starting(true, shoot);
$("files").onchange = (event) => {
  send([...event.target.files]);
  event.target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  retaking = null;
  if (!$("inspect").hidden) send([...event.dataTransfer.files]);
};
