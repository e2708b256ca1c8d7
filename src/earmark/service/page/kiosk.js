// Hands-free recognition. The server follows each visit, and this shows how it stands.

import { call } from "./api.js";
import * as camera from "./camera.js";
import { $, notice } from "./ui.js";

const RESTART_SECONDS = 5;
const NAME_SECONDS = 3; // the longest that a name stands without the server's word
const STATES = {
  waiting: ["past", "Show your ear", "Stand side-on to the camera, with your hair tucked away."],
  unclear: ["warn", "Come closer", "Show the whole ear from the side, and hold still."],
  turn: ["warn", "Turn your head", "Turn it slowly toward the camera, and back."],
  checking: ["warn", "Checking…", "Keep your ear in view."],
  unknown: ["bad", "Not recognised", "Try your other ear, or ask for help."],
  off: ["bad", "The camera is off", "Please ask for help."],
  failed: ["bad", "Out of service", "Please ask for help. This screen will keep trying."],
};
const outcome = $("#kiosk .outcome");
let stream = null; // a new name each time that the screen is entered
let restarting, fading;

function tell(tone, title, detail) {
  if (outcome.textContent !== title + detail) outcome.replaceChildren(notice(tone, title, detail));
}

async function observe(file) {
  const own = stream;
  const { ears } = await call("POST", `watch/${own}`, [["photo", file]], 10).catch((error) => {
    if (own === stream) tell(...STATES.failed);
    throw error;
  });
  if (own !== stream) return {};
  const [ear] = ears;
  clearTimeout(fading);
  if (ear?.state === "named") {
    tell("good", ear.subject, "Welcome.");
    fading = setTimeout(() => tell(...STATES.waiting), 1000 * NAME_SECONDS);
  } else tell(...STATES[ear?.state ?? "waiting"]);
  return { box: ear?.box, advice: ear?.state === "named" ? null : "", hurry: !!ear };
}

export const usesCamera = true;

export function enter() {
  stream = Math.random().toString(36).slice(2);
  tell(...STATES.waiting);
  camera.observeWith(observe);
  camera.start("user");
  restarting = setInterval(() => camera.hasFailed() && camera.start(), 1000 * RESTART_SECONDS);
}

export function leave() {
  call("DELETE", `watch/${stream}`).catch(() => {}); // an idle stream ends by itself too
  stream = null;
  clearInterval(restarting);
  clearTimeout(fading);
  camera.stop();
  camera.observeWith(null);
  outcome.replaceChildren();
}

camera.scene.addEventListener("stopped", () => {
  clearTimeout(fading);
  if (stream) tell(...STATES.off);
});
$("#full-screen").hidden = !document.fullscreenEnabled;
$("#full-screen").onclick = () => {
  $("#desk").requestFullscreen();
  navigator.wakeLock?.request().catch(() => {});
};
