// Search the enrolled people, open their records, and erase them.

import { call, subjectPath } from "./api.js";
import * as receipts from "./receipts.js";
import * as record from "./record.js";
import { $, ask, attempt, button, count, element, hint, problem, show, titled } from "./ui.js";

const view = $("#people");
let next = null;
let latest = 0;

async function list(after = "") {
  const asked = ++latest;
  const expired = $("#only-expired").checked;
  const query = new URLSearchParams({
    containing: $("#search").value.trim(),
    after,
    expired,
    limit: 50,
  });
  try {
    const page = await call("GET", `subjects?${query}`);
    if (asked !== latest) return; // a later search has overtaken this one
    $("#roster")[after ? "append" : "replaceChildren"](...page.subjects.map(row));
    $("#erase-expired").hidden = !expired || !$("#roster li") || !!$("#search").value;
    if (!$("#roster li"))
      $("#roster").append(element("li", { className: "hint" }, "Nobody found."));
    next = page.next;
    $("#more").hidden = next === null;
  } catch (error) {
    show(view, problem(error));
  }
}

function row(person) {
  const { subject, templates, expires, expired } = person;
  const facts = hint(
    [count(templates, "photo"), expires && `${expired ? "expired" : "until"} ${expires}`]
      .filter(Boolean)
      .join(", "),
  );
  facts.classList.toggle("warn", !!expired);
  const open = button("Open", () => attempt(view, open, () => record.open(subject, list)), {
    ariaLabel: `Open ${subject}`,
  });
  const remove = () => erase(titled(person), "DELETE", `${subjectPath(subject)}?receipt=true`);
  const erasure = button("Erase", () => attempt(view, erasure, remove, receipts.SLOW), {
    ariaLabel: `Erase ${subject}`,
    className: "danger",
  });
  return element(
    "li",
    {},
    element("div", {}, element("bdi", {}, titled(person)), facts),
    open,
    erasure,
  );
}

async function erase(who, ...request) {
  const detail = "All that is held about them will be removed for good.";
  if (!(await ask(`Erase ${who}?`, detail, { yes: ["Erase", "primary danger"] }))) return;
  show(view);
  await receipts.erase(who, ...request);
  await list();
  $("#erasures button")?.focus();
}

export function enter() {
  show(view);
  list();
}

export const leave = record.close;

$("#search").oninput = $("#only-expired").onchange = () => list();
$("#more").onclick = () => list(next);
$("#erase-expired").onclick = ({ target }) =>
  attempt(
    view,
    target,
    () => erase("everyone who has expired", "POST", "erasures?receipt=true", { expired: true }),
    receipts.SLOW,
  );
