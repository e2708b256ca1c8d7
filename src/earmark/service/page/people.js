// Search the enrolled people, erase them, and download receipts.

import { call, subjectPath } from "./api.js";
import { $, ask, attempt, count, download, element, notice, problem, show } from "./ui.js";

const view = $("#people");
let next = null;
let latest = 0;

async function list(after = "") {
  const asked = ++latest;
  const query = new URLSearchParams({ containing: $("#search").value.trim(), after, limit: 50 });
  try {
    const page = await call("GET", `subjects?${query}`);
    if (asked !== latest) return; // a later search has overtaken this one
    $("#roster")[after ? "append" : "replaceChildren"](...page.subjects.map(row));
    if (!$("#roster li")) $("#roster").append(element("li", { className: "hint" }, "Nobody found."));
    next = page.next;
    $("#more").hidden = next === null;
  } catch (error) {
    show(view, problem(error));
  }
}

function row({ subject, templates }) {
  const receipt = element("button", { ariaLabel: `Receipt for ${subject}` }, "Receipt");
  receipt.onclick = () =>
    attempt(view, async () => {
      download("enrolment-receipt.json", await call("GET", `receipts/${subjectPath(subject)}`));
    });
  const erase = element("button", { ariaLabel: `Erase ${subject}`, className: "danger" }, "Erase");
  erase.onclick = () => attempt(view, () => remove(subject));
  const photos = element("span", { className: "hint" }, count(templates, "photo"));
  return element("li", {}, element("div", {}, element("bdi", {}, subject), photos), receipt, erase);
}

async function remove(subject) {
  const detail = "Their name and templates will be removed for good.";
  if (!(await ask(`Erase ${subject}?`, detail, "Erase", "danger"))) return;
  const { receipt } = await call("DELETE", `${subjectPath(subject)}?receipt=true`);
  const save = element("button", {}, "Download the receipt");
  save.onclick = () => download("erasure-receipt.json", receipt);
  await list();
  show(view, notice("good", `Erased ${subject}`, "A receipt with their name is offered only now.", save));
  save.focus();
}

export function enter() {
  show(view);
  list();
}

$("#search").oninput = () => list();
$("#more").onclick = () => list(next);
