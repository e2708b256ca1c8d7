// One person's record, and its corrections.

import { call, RECEIPT_SECONDS, subjectPath } from "./api.js";
import * as consent from "./consent.js";
import * as receipts from "./receipts.js";
import {
  $,
  ask,
  attempt,
  button,
  count,
  download,
  element,
  hint,
  notice,
  show,
  titled,
  when,
} from "./ui.js";

const view = $("#record");
let person = null;
let onReturn = null;

export async function open(subject, returned) {
  const record = await call("GET", subjectPath(subject));
  if ($("#people").hidden) return;
  onReturn = returned;
  $("#directory").hidden = true;
  view.hidden = false;
  fill(record);
  show(view, ...(record.advice ? [notice("warn", "Add a photo", record.advice)] : []));
  $("h2", view).focus();
}

export function close() {
  person = null;
  view.hidden = true;
  $("#directory").hidden = false;
}

function fill(record) {
  if (view.hidden) return;
  person = record;
  $("h2", view).textContent = titled(record);
  $("#record-expired").hidden = !record.expired;
  $("#record-name").value = record.name ?? "";
  $("#record-expires").value = record.expires?.slice(0, 10) ?? "";
  $("#record-consent").textContent = record.consent ?? "None is recorded.";
  $("#details").replaceChildren(...Object.entries(record.details).map(detailRow));
  $("#photos").replaceChildren(...record.photos.map(photoRow));
  $("#other-subject").value = "";
}

function detailRow([label, text]) {
  const field = (ariaLabel, value, maxLength) =>
    element("input", { ariaLabel, placeholder: ariaLabel, value, maxLength, dir: "auto" });
  return element("li", {}, field("Label", label, 100), field("Text", text, 1000));
}

function photoRow({ id, added, side, crop, usable }) {
  const picture = element("img", { alt: crop ? `The ear of photo ${id}` : "" });
  if (crop) {
    call("GET", `crops/${encodeURIComponent(person.subject)}?photo=${id}`).then(
      (jpeg) =>
        Object.assign(picture, {
          src: URL.createObjectURL(jpeg),
          onload: () => URL.revokeObjectURL(picture.src),
        }),
      () => (picture.alt = "Not shown"),
    );
  }
  const facts = [when(added), side && `${side} ear`, !usable && "not used since an upgrade"]
    .filter(Boolean)
    .join(", ");
  const remove = button("Remove", null, { className: "danger", ariaLabel: `Remove photo ${id}` });
  onPress(remove, (subject) => removePhoto(subject, id), receipts.SLOW);
  return element("li", {}, picture, element("div", {}, `Photo ${id}`, hint(facts)), remove);
}

// The action gets the subject that was on the screen at the press.
function onPress(control, action, slow) {
  control[control.tagName === "FORM" ? "onsubmit" : "onclick"] = (event) => {
    event.preventDefault();
    const { subject } = person;
    attempt(view, control, () => person?.subject === subject && action(subject), slow);
  };
}

function changed(subject, record, title) {
  if (person?.subject !== subject) return; // another record was opened meanwhile
  fill(record);
  show(view, notice("good", title));
}

async function removePhoto(subject, id) {
  const last =
    person.photos.length === 1 ? " It is their last, so they will not be recognised." : "";
  if (
    !(await ask(`Remove photo ${id}?`, `It will be erased for good.${last}`, {
      yes: ["Remove", "primary danger"],
    }))
  )
    return;
  await receipts.erase(
    `photo ${id} of ${subject}`,
    "DELETE",
    `${subjectPath(subject)}?photo=${id}&receipt=true`,
  );
  changed(subject, await call("GET", subjectPath(subject)), `Removed photo ${id}`);
  $("h2", view).focus({ preventScroll: true });
}

// Only what was changed is sent, so that a colleague's correction of another field stays.
onPress($("#correction"), async (subject) => {
  const rows = [...$("#details").children].map((row) =>
    [...row.children].map((input) => input.value.trim()),
  );
  const typed = new Map(rows.filter(([label, text]) => label || text));
  const held = new Map(Object.entries(person.details));
  const labels = [...held.keys(), ...typed.keys()].filter(
    (label) => typed.get(label) !== held.get(label),
  );
  const correction = {
    details: Object.fromEntries(labels.map((label) => [label, typed.get(label) ?? ""])),
  };
  if ($("#record-name").value !== (person.name ?? "")) correction.name = $("#record-name").value;
  if ($("#record-expires").value !== (person.expires?.slice(0, 10) ?? ""))
    correction.expires = $("#record-expires").value;
  changed(subject, await call("PATCH", subjectPath(subject), correction), "Saved");
});

onPress($("#renew"), async (subject) => {
  const statement = await consent.statement();
  if (
    !(await ask(`Renew the consent of ${titled(person)}?`, statement, {
      yes: ["They agree", "primary"],
    }))
  )
    return;
  changed(
    subject,
    await call("PATCH", subjectPath(subject), { consent: await consent.noteOf(statement) }),
    "Consent renewed",
  );
});

function otherSubject() {
  const typed = $("#other-subject").value.trim();
  if (!typed) throw new Error("Type the other name or number first.");
  return typed;
}

onPress($("#rename"), async (subject) => {
  const record = await call("POST", `${subjectPath(subject)}/rename`, { to: otherSubject() });
  changed(subject, record, `Renamed to ${record.subject}`);
});

onPress($("#merge"), async (subject) => {
  const into = await call("GET", subjectPath(otherSubject()));
  const detail = `Do this only if they are one person. ${count(person.photos.length, "photo")} will move, and it cannot be undone.`;
  if (
    !(await ask(`Merge ${titled(person)} into ${titled(into)}?`, detail, {
      yes: ["Merge", "primary danger"],
    }))
  )
    return;
  const merge = (query) =>
    call("POST", `${subjectPath(subject)}/merge${query}`, { into: into.subject });
  const record = await merge("").catch(async (error) => {
    if (error.reason !== "mismatch") throw error;
    const choices = { insist: ["Merge anyway", "danger"] };
    const answer = await ask("They may be two people", error.message, choices);
    return answer && merge("?allow=mismatch");
  });
  if (record) changed(subject, record, `Merged into ${into.subject}`);
});

onPress(
  $("#export"),
  async (subject) =>
    download(
      `${subject}.zip`,
      await call("GET", `exports/${encodeURIComponent(subject)}`, null, RECEIPT_SECONDS),
    ),
  receipts.SLOW,
);
onPress(
  $("#receipt"),
  async (subject) => receipts.save("enrolment", await receipts.fetchReceipt(subjectPath(subject))),
  receipts.SLOW,
);

$("#add-detail").onclick = () =>
  $("#details")
    .appendChild(detailRow(["", ""]))
    .firstChild.focus();
$("#back").onclick = () => (close(), onReturn(), $("#search").focus());
