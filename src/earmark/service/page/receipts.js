// Erasing, and the receipts of erasures. One that names the person is made only once, so it stays
// in this tab until it is dismissed.

import { call, RECEIPT_SECONDS } from "./api.js";
import { $, attempt, button, download, element, hint } from "./ui.js";

export const SLOW =
  "Waiting for the receipt. With a chain this can take a minute; keep this page open.";
const view = $("#people");
const erasures = JSON.parse(sessionStorage.getItem("erasures")) ?? [];

// File names differ by event, and hold nobody's name.
export const save = (kind, receipt) =>
  download(`${kind}-receipt-${receipt.events.at(-1).event}.json`, receipt);
export const fetchReceipt = (about) => call("GET", `receipts/${about}`, null, RECEIPT_SECONDS);

export async function erase(what, method, path, body) {
  const hold = (event) => event.preventDefault();
  addEventListener("beforeunload", hold);
  try {
    const { receipt } = await call(method, path, body, RECEIPT_SECONDS);
    if (receipt) erasures.unshift({ what, receipt });
  } finally {
    removeEventListener("beforeunload", hold);
  }
  list();
}

function row(erasure) {
  const { what, receipt } = erasure;
  const { event } = receipt.events.at(-1);
  const checked = receipt.anchor
    ? "It is on the chain."
    : "It is checked with the gallery's public key.";
  const dismiss = () => (
    erasures.splice(erasures.indexOf(erasure), 1),
    list(),
    $("#search").focus()
  );
  return element(
    "li",
    {},
    element(
      "div",
      {},
      "Erased ",
      element("bdi", {}, what),
      hint(`Event ${event}. The receipt that names them is kept only in this tab. ${checked}`),
    ),
    button("Download the receipt", () => save("erasure", receipt)),
    button("Dismiss", dismiss, { className: "quiet", ariaLabel: `Dismiss the receipt of ${what}` }),
  );
}

function list() {
  $("#erasures").replaceChildren(...erasures.map(row));
  sessionStorage.setItem("erasures", JSON.stringify(erasures));
}

$("#by-number").onsubmit = (event) => {
  event.preventDefault();
  attempt(
    view,
    event.target,
    async () => save("event", await fetchReceipt(`events/${$("#event").valueAsNumber}`)),
    SLOW,
  );
};

list();
