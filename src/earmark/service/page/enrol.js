// Gather a person's photos, then enrol them together with their consent.

import { call, judge, lookUp, subjectPath } from "./api.js";
import * as camera from "./camera.js";
import * as consent from "./consent.js";
import * as guide from "./guide.js";
import {
  $,
  ask,
  attempt,
  button,
  count,
  element,
  enqueue,
  hint,
  notice,
  show,
  titled,
} from "./ui.js";

const MOST_PHOTOS = 16;
const UPLOAD_SECONDS = 150;
const view = $("#enrol");
const form = $("fieldset", view);
let shots = new Set(); // of {file, side, turn, item, allowed}; each person gets a new set
let taken = 0;

function clear() {
  guide.stop();
  view.reset();
  shots = new Set();
  taken = 0;
  $("#shots").replaceChildren();
  show(view);
}

function discard(shot) {
  shots.delete(shot);
  shot.item.remove();
}

async function add(file, own) {
  const quality = await judge(file, true);
  if (!quality.crop) throw new Error(quality.advice);
  if (own === shots) keep(file, quality).item.scrollIntoView({ block: "nearest" });
}

function keep(file, { advice, side, turn, crop }) {
  if (shots.size >= MOST_PHOTOS) throw new Error(`Enrol up to ${MOST_PHOTOS} photos at a time.`);
  const picture = element("img", { src: `data:image/jpeg;base64,${crop}`, alt: "" });
  const verdict = hint(advice ?? `Good${side ? `: ${side} ear` : ""}`);
  verdict.classList.toggle("warn", !!advice);
  const shot = { file, side, turn, allowed: [] };
  const remove = () => (discard(shot), $("#capture").focus());
  const removal = button("Remove", remove, {
    className: "quiet",
    ariaLabel: `Remove ${file.name}`,
  });
  shot.item = element("li", {}, picture, element("div", {}, file.name, verdict), removal);
  shots.add(shot);
  $("#shots").append(shot.item);
  return shot;
}

const nextName = () => `Camera photo ${++taken}`;

export const usesCamera = true;

export function receive(files) {
  if (form.disabled)
    return enqueue(view, () =>
      $(".outcome", view).append(
        notice("warn", "Not added", "Photos came while saving. Choose them again."),
      ),
    );
  const own = shots;
  enqueue(view, async () => {
    const refusals = [];
    for (const file of files) {
      await add(file, own).catch((error) =>
        refusals.push(notice("warn", file.name, error.message)),
      );
    }
    if (own === shots) show(view, ...refusals);
  });
}

export const enter = () => enqueue(view, consent.statement);

// One person's photos and consent must never pass to the next.
export const leave = clear;

// Two people can share a name, and their ears must not be merged unawares. Null to stop.
async function settle(typed) {
  const known = await lookUp(typed);
  if (!known) return { subject: typed, allowed: [] };
  const choices = { same: ["Add photos", "primary"] };
  if (known.subject !== typed) choices.other = ["Enrol as someone else"];
  const detail = "Add these photos only if this is the same person. Otherwise use another name.";
  const answer = await ask(`${titled(known)} is enrolled already`, detail, choices);
  if (!answer) return null;
  return answer === "same"
    ? { subject: known.subject, allowed: [] }
    : { subject: typed, allowed: ["spelling"] };
}

// Sends the photos that need no override together, then each other one with its own overrides.
// Returns what was stored; if the operator stops, the rest are still in `own`.
async function send({ subject, allowed }, own, fields) {
  const enrolled = [];
  while (own.size && own === shots) {
    const plain = [...own].filter((shot) => !shot.allowed.length);
    const group = plain.length ? plain : [[...own][0]];
    const query = new URLSearchParams(
      [...allowed, ...group[0].allowed].map((reason) => ["allow", reason]),
    );
    const photos = group.map(({ file }, place) => ["photo", file, `${place}`]);
    try {
      enrolled.push(
        ...[
          await call(
            "POST",
            `${subjectPath(subject)}/photos?${query}`,
            [...photos, ...fields],
            UPLOAD_SECONDS,
          ),
        ].flat(),
      );
      group.forEach(discard);
    } catch (error) {
      const shot = group[error.photo];
      if (!error.reason || !shot || own !== shots) throw error;
      const choices = { insist: ["Enrol it anyway"], omit: ["Leave it out", "primary"] };
      const answer = await ask(`${shot.file.name} was refused`, error.message, choices);
      if (!answer) break;
      if (answer === "omit") discard(shot);
      else shot.allowed.push(error.reason);
    }
  }
  return enrolled;
}

async function save(own) {
  if (!own.size) return show(view, notice("warn", "No photo yet", "Take or choose one first."));
  const fields = [
    ["name", $("#display-name").value],
    ["expires", $("#expires").value],
  ].filter(([, value]) => value);
  const person = await settle($("#name").value.trim());
  if (!person) return;
  fields.push(["consent", await consent.noteOf($("#statement").textContent)]);
  for (const shot of own) shot.allowed = []; // an override was for the name that it was given under
  const enrolled = await send(person, own, fields);
  if (!enrolled.length)
    return show(view, notice("warn", "Nobody was enrolled", "Take or choose other photos."));
  const added = count(enrolled.filter((photo) => photo.added).length, "new photo");
  const record = await lookUp(enrolled[0].subject).catch(() => null);
  if (own === shots && !own.size) clear();
  show(
    view,
    notice(
      "good",
      `Enrolled ${titled(record ?? enrolled[0])}`,
      `With ${added}, and their consent. ${record?.advice ?? ""}`,
    ),
  );
}

$("#capture").onclick = async () => {
  if (camera.isOn()) receive([await camera.capture(nextName())]);
  else show(view, notice("warn", "The camera is off", "Start it, or choose photos."));
};
$("#guide").onclick = () => {
  if (guide.isRunning()) return guide.stop();
  guide.start(shots, (file, quality) => keep(new File([file], nextName()), quality));
  $("#viewer").scrollIntoView({ block: "nearest" });
};
$("#clear").onclick = () => (clear(), $("#name").focus());

view.onsubmit = async (event) => {
  event.preventDefault();
  const own = shots;
  const focused = document.activeElement;
  guide.stop();
  form.disabled = true; // what is on the screen is what gets stored
  await attempt(view, form, () => own === shots && save(own), "Enrolling…");
  form.disabled = false;
  if (!view.hidden) focused.focus({ preventScroll: true });
};
