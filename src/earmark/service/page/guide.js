// Guided enrolment: of the frames that the server finds clear, keep a few poses of each ear.

import { judge } from "./api.js";
import * as camera from "./camera.js";
import { $ } from "./ui.js";

const SHOTS_AN_EAR = 3;
const LEAST_STEP = 7; // degrees of turn between two shots
const MOST_TURN = 50;
let running = null;

function tell(text) {
  if ($("#guidance").textContent !== text) $("#guidance").textContent = text;
}

export const isRunning = () => running !== null;

export function stop(text = "") {
  if (running) camera.observeWith(null);
  running = null;
  $("#guide").textContent = "Take them for me";
  tell(text);
}

// `shots` is the live set of {side, turn}, and `keep(file, quality)` adds to it.
export function start(shots, keep) {
  const of = (side) => [...shots].filter((shot) => shot.side === side);
  const isFull = (side) => of(side).length >= SHOTS_AN_EAR;

  async function observe(file) {
    const quality = await judge(file, true);
    const { usable, side, turn, box } = quality;
    if (running !== observe || !box) return quality;
    const isNew = of(side).every((shot) => Math.abs(shot.turn - turn) >= LEAST_STEP);
    if (usable && isNew && turn <= MOST_TURN && !isFull(side)) keep(file, quality);
    // A model of release 0.2 does not tell the two ears apart.
    if (side ? isFull("left") && isFull("right") : isFull(side)) stop("That is enough photos.");
    else if (isFull(side)) tell(`The ${side} ear is done. Turn around, and show the other one.`);
    else {
      const way = turn > MOST_TURN ? "away from the camera" : "toward the camera, and back";
      const taken = `${of(side).length} of ${SHOTS_AN_EAR}${side ? ` of the ${side} ear` : ""}`;
      tell(`${taken}. Turn the head slowly ${way}.`);
    }
    return { ...quality, hurry: true };
  }

  running = observe;
  camera.observeWith(observe);
  $("#guide").textContent = "Stop taking photos";
  tell("Show either ear from the side.");
  if (!camera.isOn()) camera.start();
}

camera.scene.addEventListener("stopped", () => stop());
