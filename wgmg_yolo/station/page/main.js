// The three views, chosen by the address's fragment.

import { $, Refusal, api, complain, fillSelect } from "./common.js";
import { showHistory } from "./history.js";
import { openPhoto, showInspect } from "./inspect.js";
import { showTeach } from "./teach.js";

const views = { inspect: showInspect, history: showHistory, teach: showTeach };

async function route() {
  const [wanted, photo] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(views, wanted) ? wanted : "inspect";
  for (const link of document.querySelectorAll("nav a")) {
    $(link.hash.slice(1)).hidden = link.hash !== `#${name}`;
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const choices = await api("choices");
  for (const select of document.querySelectorAll("select[name=profile]")) fillSelect(select, choices.profile);
  $("share").hidden = !choices.shared;
  await views[name](choices);
  if (photo) await openPhoto(Number(photo));
}

addEventListener("unhandledrejection", (event) => {
  complain(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault(); // It is no fault of the page's.
});
addEventListener("hashchange", route);
$("share").onclick = () => {
  $("qr").querySelector("img").src = "api/qr.jpg";
  $("qr").showModal();
};
route();
