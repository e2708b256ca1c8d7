// Identify, or verify a name.

import { call, subjectPath } from "./api.js";
import * as camera from "./camera.js";
import { $, attempt, notice, show } from "./ui.js";

const view = $("#recognise");
let fading;

async function decide(file) {
  const claim = $("#claim").value.trim();
  const source = `${file.name}, ${new Date().toLocaleTimeString()}.`;
  const path = claim ? `${subjectPath(claim)}/verify` : "identify";
  try {
    const { subject, match } = await call("POST", path, [["photo", file]]);
    if (claim ? match : subject !== null) return notice("good", `This is ${subject}`, source);
    const advice = `Try another photo, or check who they are in another way. ${source}`;
    return notice("warn", claim ? `Not confirmed as ${subject}` : "Not recognised", advice);
  } catch (error) {
    return notice("bad", "No decision", `${file.name}: ${error.message}`);
  }
}

export const receive = (files) =>
  attempt(view, async () => {
    const decisions = [];
    enter();
    for (const file of files) {
      decisions.push(await decide(file));
      show(view, ...decisions);
    }
    if (camera.isOn()) fading = setTimeout(enter, 15_000);
  });

// The last person's name must not stand beside the next person.
export function enter() {
  clearTimeout(fading);
  show(view);
}

view.onsubmit = async (event) => {
  event.preventDefault();
  if (camera.isOn()) receive([(await camera.capture()).file]);
  else $("#files").click();
};
