// Gather a person's photos, then enrol them together with their consent.

import { call, subjectPath } from "./api.js";
import * as camera from "./camera.js";
import { advise, earPicture } from "./quality.js";
import { $, ask, attempt, count, element, notice, show } from "./ui.js";

const MOST_PHOTOS = 16;
const view = $("#enrol");
const shots = new Map(); // list item → file

async function add(file) {
  if (shots.size >= MOST_PHOTOS) throw new Error(`Enrol up to ${MOST_PHOTOS} photos at a time.`);
  const boxes = (await call("POST", "detect", [["photo", file]])).ears.map(({ box }) => box);
  if (!boxes.length) throw new Error("No ear was found.");
  const bitmap = await createImageBitmap(file).catch(() => null); // browsers read fewer formats
  const advice = element("span", { className: "hint" }, advise(bitmap, boxes) ?? "Good");
  const remove = element("button", { type: "button", className: "quiet" }, "Remove");
  const picture = bitmap ? earPicture(bitmap, boxes[0]) : element("canvas", {});
  const item = element("li", {}, picture, element("div", {}, file.name, advice), remove);
  remove.onclick = () => {
    shots.delete(item);
    item.remove();
    $("#capture").focus();
  };
  shots.set(item, file);
  $("#shots").append(item);
}

export const receive = (files) =>
  attempt(view, async () => {
    const refusals = [];
    for (const file of files) {
      await add(file).catch((error) => refusals.push(notice("warn", file.name, error.message)));
    }
    show(view, ...refusals);
  });

export const enter = () => show(view);

// Two people can share a name, and their ears must not be merged unawares.
async function mayUse(name) {
  const known = await call("GET", subjectPath(name)).catch((error) => {
    if (error.code !== "unknown_subject") throw error;
  });
  const detail = "Add these photos only if this is the same person. Otherwise use another name.";
  return !known || ask(`${known.subject} is enrolled already`, detail, "Add photos");
}

// Null if the server refuses a photo and the operator does not insist.
async function send(name, fields, allowed = []) {
  const query = new URLSearchParams(allowed.map((reason) => ["allow", reason]));
  try {
    return [await call("POST", `${subjectPath(name)}/photos?${query}`, fields)].flat();
  } catch (error) {
    if (!error.reason) throw error;
    const detail = `${error.photo}: ${error.message.replace(/, or use --allow \w+$/, ".")}`;
    const insists = await ask("A photo was refused", detail, "Enrol anyway");
    return insists ? send(name, fields, [...allowed, error.reason]) : null;
  }
}

$("#capture").onclick = async () => {
  if (camera.isOn()) receive([(await camera.capture()).file]);
  else show(view, notice("warn", "The camera is off", "Start it, or choose photos."));
};

view.onsubmit = (event) => {
  event.preventDefault();
  attempt(view, async () => {
    const name = $("#name").value.trim();
    if (!shots.size) return show(view, notice("warn", "No photo yet", "Take or choose one first."));
    if (!(await mayUse(name))) return;
    const operator = (await call("GET", "key")).name;
    const statement = $(".check span", view).textContent;
    const fields = [...shots.values()].map((file) => ["photo", file]);
    fields.push(["consent", `Confirmed on the web page with the key ${operator}: ${statement}`]);
    const enrolled = await send(name, fields);
    if (!enrolled) return;
    const added = count(enrolled.filter((photo) => photo.added).length, "new photo");
    view.reset();
    shots.clear();
    $("#shots").replaceChildren();
    show(view, notice("good", `Enrolled ${enrolled[0].subject}`, `With ${added}, and their consent.`));
  });
};
