// The camera, with a live box around the ear that the server would choose.

import { judge } from "./api.js";
import { $, element } from "./ui.js";

const LONGEST_SIDE = 1920;
const video = $("video");
const RESTING = $("#advice").textContent;
let stream = null;
let facing = "environment";
let stops = 0;
let failed = false;
let observer = null;

// "started" and "emptied" (the ear has left) fire when the picture may come to show somebody else.
// "stopped" fires when it ends, or cannot start.
export const scene = new EventTarget();
export const isOn = () => stream !== null && video.videoWidth > 0;
export const hasFailed = () => failed;

// `observe(file)` takes the frames in place of `judge`. It gives {advice, box, hurry}.
export const observeWith = (observe) => (observer = observe);

const scale = () => Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));

export async function capture(name = "Camera") {
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) =>
    Math.round(side * scale()),
  );
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  const blob = await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.92));
  return new File([blob], name, { type: blob.type });
}

const release = (opened) => opened?.getTracks().forEach((track) => track.stop());

export function stop(advice = RESTING) {
  stops += 1;
  failed = advice !== RESTING;
  if (stream || failed) scene.dispatchEvent(new Event("stopped"));
  release(stream);
  stream = video.srcObject = null;
  reflect(advice);
}

export async function start(way = facing) {
  stop();
  facing = way;
  if (!navigator.mediaDevices) return stop("The camera needs HTTPS or localhost.");
  scene.dispatchEvent(new Event("started"));
  const own = stops;
  try {
    const wanted = { video: { facingMode: facing, width: { ideal: 1280 } } };
    const opened = await navigator.mediaDevices.getUserMedia(wanted);
    if (own !== stops) return release(opened); // its screen was left, or it was started again
    stream = video.srcObject = opened;
    opened.getVideoTracks()[0].onended = () =>
      stop("The camera was disconnected or switched off. Start it again.");
    reflect("Looking for an ear…");
    await video.play();
    const devices = await navigator.mediaDevices.enumerateDevices();
    $("#camera-switch").hidden =
      !stream || devices.filter(({ kind }) => kind === "videoinput").length < 2;
    follow(opened);
  } catch {
    if (own === stops)
      stop("The camera could not be started. Allow it in the browser, or choose photos.");
  }
}

async function follow(own) {
  let hadEar = false;
  while (stream === own) {
    let pause = 250;
    try {
      if (!document.hidden) {
        const file = await capture();
        if (stream !== own) return;
        const { advice, box, hurry } = await (observer ?? judge)(file);
        if (stream !== own) return;
        if (hurry) pause = 60;
        reflect(
          advice,
          box?.map((pixels) => pixels / scale()),
        );
        if (hadEar && !box) scene.dispatchEvent(new Event("emptied"));
        hadEar = !!box;
      }
    } catch (error) {
      if (stream === own) reflect(error.message);
    }
    await new Promise((wake) => setTimeout(wake, pause));
  }
}

function reflect(advice, box) {
  video.hidden = !stream;
  $("#idle").hidden = !!stream;
  $("#camera-switch").hidden ||= !stream;
  $("#camera-toggle").textContent = stream ? "Stop camera" : "Start camera";
  const text = advice ?? "The ear is clear.";
  if ($("#advice").textContent !== text) $("#advice").textContent = text; // or it is read out again
  const overlay = $("#boxes");
  for (const part of [overlay, $("#advice")]) part.classList.toggle("good", advice === null);
  overlay.setAttribute("viewBox", `0 0 ${video.videoWidth || 1} ${video.videoHeight || 1}`);
  overlay.replaceChildren();
  if (!box) return;
  const rectangle = overlay.appendChild(document.createElementNS(overlay.namespaceURI, "rect"));
  ["x", "y", "width", "height"].forEach((name, at) => rectangle.setAttribute(name, box[at]));
  rectangle.setAttribute("rx", 10);
}

$("#camera-toggle").onclick = () => (stream ? stop() : start());
$("#camera-switch").onclick = () => start(facing === "user" ? "environment" : "user");
addEventListener("pagehide", () => stop());
