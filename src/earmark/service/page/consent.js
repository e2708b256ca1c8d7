// What a person agrees to, which depends on what the gallery keeps.

import { call } from "./api.js";
import { $ } from "./ui.js";

// Shown in the footer and beside the consent box, and returned.
export async function statement() {
  const { keeps_crops } = await call("GET", "gallery");
  const kept = keeps_crops ? "an encrypted picture of their ear is kept, and " : "";
  const text = `This person agrees to be recognised by their ear, and knows that ${kept}they can ask to be erased.`;
  $("#statement").textContent = text;
  $("#kept").textContent = keeps_crops
    ? "Of an enrolled photo, only the ear is kept, encrypted. Other photos are not kept."
    : "Photos are not kept.";
  return text;
}

export async function noteOf(text) {
  const { name } = await call("GET", "key");
  return `Confirmed on the web page on ${new Date().toISOString().slice(0, 10)} with the key ${name}: ${text}`;
}
