// The camera, with a live box around the ear.

import { call } from "./api.js";
import { advise } from "./quality.js";
import { $, element } from "./ui.js";

const video = $("video");
const RESTING = $("#advice").textContent;
let stream = null;
let facing = "environment";

export const isOn = () => stream !== null && video.videoWidth > 0;

export async function capture(longestSide = 1920) {
  const scale = Math.min(1, longestSide / Math.max(video.videoWidth, video.videoHeight));
  const [width, height] = [video.videoWidth * scale, video.videoHeight * scale].map(Math.round);
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  const blob = await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.92));
  return { file: new File([blob], "Camera photo", { type: blob.type }), scale };
}

export function stop() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = video.srcObject = null;
  reflect(RESTING, []);
}

async function start() {
  stop();
  if (!navigator.mediaDevices) return reflect("The camera needs HTTPS or localhost.", []);
  try {
    const wanted = { video: { facingMode: facing, width: { ideal: 1280 } } };
    const opened = await navigator.mediaDevices.getUserMedia(wanted);
    stop(); // a second click may have opened one meanwhile
    stream = video.srcObject = opened;
    reflect("Looking for an ear…", []);
    await video.play();
    const devices = await navigator.mediaDevices.enumerateDevices();
    $("#camera-switch").hidden = devices.filter(({ kind }) => kind === "videoinput").length < 2;
    follow(opened);
  } catch {
    stop();
    reflect("The camera could not be started. Allow it in the browser, or choose photos.", []);
  }
}

async function follow(own) {
  while (stream === own) {
    try {
      if (!document.hidden) {
        const { file, scale } = await capture(512);
        const { ears } = await call("POST", "detect", [["photo", file]]);
        const boxes = ears.map(({ box }) => box.map((pixels) => pixels / scale));
        if (stream === own) reflect(advise(video, boxes), boxes);
      }
    } catch (error) {
      if (stream === own) reflect(error.message, []);
    }
    await new Promise((wake) => setTimeout(wake, 250));
  }
}

function reflect(advice, boxes) {
  video.hidden = !stream;
  $("#idle").hidden = !!stream;
  $("#camera-switch").hidden ||= !stream;
  $("#camera-toggle").textContent = stream ? "Stop camera" : "Start camera";
  const text = advice ?? "The ear is clear.";
  if ($("#advice").textContent !== text) $("#advice").textContent = text; // or it is read out again
  const overlay = $("#boxes");
  for (const part of [overlay, $("#advice")]) part.classList.toggle("good", !advice);
  overlay.setAttribute("viewBox", `0 0 ${video.videoWidth || 1} ${video.videoHeight || 1}`);
  overlay.replaceChildren(
    ...boxes.map((box) => {
      const rectangle = document.createElementNS(overlay.namespaceURI, "rect");
      ["x", "y", "width", "height"].forEach((name, at) => rectangle.setAttribute(name, box[at]));
      rectangle.setAttribute("rx", 10);
      return rectangle;
    }),
  );
}

$("#camera-toggle").onclick = () => (stream ? stop() : start());
$("#camera-switch").onclick = () => {
  facing = facing === "user" ? "environment" : "user";
  start();
};
