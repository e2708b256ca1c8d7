// The checkpoint, the chain, the last audit and the repairs.

import { call } from "./api.js";
import { $, attempt, count, element, notice, show } from "./ui.js";

const view = $("#integrity");
const code = (text) => element("code", {}, text);
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const damaged = (damage) => damage.map((d) => `The ${d.copy}'s ${d.part}: ${d.detail}.`).join(" ");

function fill(selector, facts) {
  const pairs = facts.flatMap(([term, fact]) => [element("dt", {}, term), element("dd", {}, fact)]);
  $(selector).replaceChildren(...pairs);
}

async function chainFacts() {
  try {
    const chain = await call("GET", "anchor");
    return [
      ["Contract", code(chain.contract)],
      ["Chain id", chain.chain_id],
      ["Local", count(chain.local, "event")],
      ["Mined", count(chain.mined, "event")],
      ["Finalised", chain.finalised === null ? "Not reported" : count(chain.finalised, "event")],
    ];
  } catch (error) {
    const none = "None. With one, a rollback of this whole machine would be noticed too.";
    return [error.code === "no_chain" ? ["Contract", none] : ["Problem", error.message]];
  }
}

async function refresh() {
  const { people, events, root, public_key, last_audit, repairs } = await call("GET", "integrity");
  fill("#checkpoint", [
    ["People", people.toLocaleString()],
    ["Events", events.toLocaleString()],
    ["Root", code(root)],
    ["Public key", code(public_key)],
  ]);
  const audit = last_audit ?? { damage: [] };
  const finding = audit.error ?? (damaged(audit.damage) || "Both copies were intact.");
  const result = ["Result", finding + (audit.repaired ? " Repaired." : "")];
  fill("#audit", last_audit ? [["When", when(audit.time)], result] : [["When", "Running now"]]);
  const mended = repairs.slice(0, 10).map(({ time, damage }) => [when(time), damaged(damage)]);
  fill("#repairs", mended.length ? mended : [["So far", "None was needed."]]);
  const sound = notice("good", "The gallery is sound", "What it searches matches the signed checkpoint.");
  show(view, audit.intact === false ? notice("bad", "The last audit failed", finding) : sound);
  fill("#chain", await chainFacts());
}

export const enter = () => attempt(view, refresh);

$("#audit-now").onclick = () =>
  attempt(view, async () => {
    await call("POST", "audit?repair=true");
    await refresh();
  });
