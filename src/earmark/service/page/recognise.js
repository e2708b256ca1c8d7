// Identify, or verify a name.

import { call, lookUp, subjectPath } from "./api.js";
import * as camera from "./camera.js";
import { $, enqueue, notice, show, titled } from "./ui.js";

const SHOWN_SECONDS = 15; // beside a live picture
const view = $("#recognise");
let decisions = []; // each visit gets a new list
let fading;

async function decide(file, claim) {
  const path = claim ? `${subjectPath(claim)}/verify` : "identify";
  try {
    const { subject, match, side, similar } = await call("POST", path, [["photo", file]]);
    const source = `${file.name}${side ? `, ${side} ear` : ""}, ${new Date().toLocaleTimeString()}.`;
    if (claim ? match : subject !== null) {
      const record = document.body.dataset.role === "admin" && (await lookUp(subject));
      return notice("good", `This is ${titled(record || { subject })}`, source);
    }
    const advice = similar
      ? `Did you mean ${similar[0]}?`
      : "Try another photo, or check who they are in another way.";
    return notice(
      "warn",
      claim ? `Not confirmed as ${subject}` : "Not recognised",
      `${advice} ${source}`,
    );
  } catch (error) {
    return notice("bad", "No decision", `${file.name}: ${error.message}`);
  }
}

export const usesCamera = true;

export function receive(files) {
  if (view.ariaBusy !== "true") leave();
  const [own, claim] = [decisions, $("#claim").value.trim()];
  enqueue(view, async () => {
    for (const file of files) {
      if (own !== decisions) return;
      own.unshift(await decide(file, claim));
      if (own === decisions) show(view, ...own);
    }
    clearTimeout(fading);
    if (camera.isOn()) fading = setTimeout(forget, 1000 * SHOWN_SECONDS);
  });
}

// The last person's name must not stand beside the next person.
function forget() {
  clearTimeout(fading);
  if (view.ariaBusy === "true") show(view);
  else leave();
}

export function leave() {
  clearTimeout(fading);
  decisions = [];
  show(view);
}

camera.scene.addEventListener("started", leave);
camera.scene.addEventListener("emptied", () => {
  for (const named of decisions) named.className = named.className.replace("good", "past");
});
$("#claim").oninput = forget;

view.onsubmit = async (event) => {
  event.preventDefault();
  if (camera.isOn()) receive([await camera.capture()]);
  else $("#files").click();
};
