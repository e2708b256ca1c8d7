// What a person agrees to, which depends on what the gallery keeps.

import { call } from "./api.js";
import { $, count } from "./ui.js";

// Shown in the footer and beside the consent box, and returned.
export async function statement() {
  const { keeps_crops, journal_days } = await call("GET", "gallery");
  const period = journal_days && count(journal_days, "day");
  const kept =
    (keeps_crops ? "an encrypted picture of their ear is kept, and " : "") +
    (period ? `each time that they are recognised is recorded for ${period}, and ` : "");
  const text = `This person agrees to be recognised by their ear, and knows that ${kept}they can ask to be erased.`;
  $("#statement").textContent = text;
  $("#kept").textContent = keeps_crops
    ? "Of an enrolled photo, only the ear is kept, encrypted. Other photos are not kept."
    : "Photos are not kept.";
  if (period) $("#kept").append(` Each recognition is recorded for ${period}.`);
  return text;
}

export async function noteOf(text) {
  const { name } = await call("GET", "key");
  return `Confirmed on the web page on ${new Date().toISOString().slice(0, 10)} with the key ${name}: ${text}`;
}
