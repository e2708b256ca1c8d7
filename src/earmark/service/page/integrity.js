// The gallery's true state, with what to do about it; then the checkpoint, chain, audit and repairs.

import { call } from "./api.js";
import { $, attempt, count, element, notice, when } from "./ui.js";

const REFRESH_SECONDS = 5;
const AUDIT_SECONDS = 1800;
const RECENT_HOURS = 24;
const view = $("#integrity");
const code = (text) => element("code", {}, text);
const damaged = (damage) => damage.map((d) => `The ${d.copy}'s ${d.part}: ${d.detail}.`).join(" ");
const TELL = "Tell the administrator:";
let timer;
let latest = 0;

// Replaces only what changed, so that a selection stays and nothing is read out again.
function update(part, children) {
  if (part.textContent !== children.map((child) => child.textContent).join(""))
    part.replaceChildren(...children);
}

const fill = (selector, facts) =>
  update(
    $(selector),
    facts.flatMap(([term, fact]) => [element("dt", {}, term), element("dd", {}, fact)]),
  );

function galleryTroubles({ error, fault, write_fault, last_audit, repairs }) {
  if (error ?? fault)
    return [
      notice(
        "bad",
        "Nobody can be recognised",
        `Check people in another way. ${TELL} ${error?.message ?? fault}`,
      ),
    ];
  const troubles = [];
  if (write_fault)
    troubles.push(
      notice(
        "bad",
        "Nobody can be enrolled or erased",
        `Recognition still works. ${TELL} ${write_fault}`,
      ),
    );
  else if (last_audit?.intact === false)
    troubles.push(
      notice(
        "bad",
        "The last audit found a problem",
        `Press “Audit and repair now”. ${finding(last_audit)}`,
      ),
    );
  if (repairs.length && Date.now() - new Date(repairs[0].time) < RECENT_HOURS * 3600_000) {
    const advice =
      "Nothing was lost. Tell the administrator, as a disk may be failing or someone may have altered it.";
    troubles.push(notice("warn", `Damage was repaired on ${when(repairs[0].time)}`, advice));
  }
  return troubles;
}

function chainTroubles({ error, fault }) {
  const meaning = "Changes are stored here, but have no outside witness yet.";
  if (error?.code === "chain_unavailable")
    return [notice("warn", "The chain cannot be reached", `${meaning} ${TELL} ${error.message}`)];
  if (fault)
    return [notice("warn", "Changes are not reaching the chain", `${meaning} ${TELL} ${fault}`)];
  return error && error.code !== "no_chain"
    ? [notice("warn", "The chain could not be checked", `${TELL} ${error.message}`)]
    : [];
}

function finding({ error, damage, fault, repaired }) {
  if (error ?? fault) return error ?? fault;
  return damage.length
    ? damaged(damage) + (repaired ? " Repaired." : "")
    : "Both copies were intact at that time.";
}

function galleryFacts({
  error,
  people,
  events,
  root,
  public_key,
  last_audit,
  repairs,
  write_fault,
}) {
  if (error)
    return ["#checkpoint", "#audit", "#repairs"].forEach((part) =>
      fill(part, [["Unknown", "The gallery cannot be read."]]),
    );
  fill("#checkpoint", [
    ["People", people.toLocaleString()],
    ["Events", events.toLocaleString()],
    ["Root", code(root)],
    ["Public key", code(public_key)],
  ]);
  const overtaken =
    last_audit?.intact &&
    !last_audit.damage.length &&
    (write_fault || repairs[0]?.time >= last_audit.time);
  const result = () => (overtaken ? "A problem has arisen since. See above." : finding(last_audit));
  fill(
    "#audit",
    last_audit
      ? [
          ["When", when(last_audit.time)],
          ["Result", result()],
        ]
      : [["When", "Running now"]],
  );
  const mended = repairs.slice(0, 10).map(({ time, damage }) => [when(time), damaged(damage)]);
  fill("#repairs", mended.length ? mended : [["So far", "None was needed."]]);
}

function chainFacts({ error, contract, chain_id, local, mined, finalised }) {
  if (error?.code === "no_chain")
    return fill("#chain", [
      ["Contract", "None. With one, a rollback of this whole machine would be noticed too."],
    ]);
  if (error) return fill("#chain", [["Problem", error.message]]);
  fill("#chain", [
    ["Contract", code(contract)],
    ["Chain id", chain_id],
    ["Local", count(local, "event")],
    ["Mined", count(mined, "event")],
    ["Finalised", finalised === null ? "Not reported" : count(finalised, "event")],
  ]);
}

async function refresh() {
  const asked = ++latest;
  clearTimeout(timer);
  const [gallery, chain] = await Promise.all(
    ["integrity", "anchor"].map((path) => call("GET", path).catch((error) => ({ error }))),
  );
  if (asked !== latest || view.hidden) return;
  galleryFacts(gallery);
  chainFacts(chain);
  const troubles = [...galleryTroubles(gallery), ...(gallery.error ? [] : chainTroubles(chain))];
  const sound = notice(
    "good",
    "The gallery is sound",
    "People can be recognised, enrolled and erased.",
  );
  update($(".outcome", view), troubles.length ? troubles : [sound]);
  timer = setTimeout(refresh, 1000 * REFRESH_SECONDS);
}

export function enter() {
  update($(".outcome", view), [notice("past", "Checking…")]);
  refresh();
}

export const leave = () => clearTimeout(timer);

// A failed audit is on record at the server, so the refresh tells of it.
$("#audit-now").onclick = ({ target }) =>
  attempt(
    view,
    target,
    () => call("POST", "audit?repair=true", null, AUDIT_SECONDS).then(refresh, refresh),
    "Auditing…",
  );
