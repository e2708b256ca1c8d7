// Signing in, and moving between the views.

import { call } from "./api.js";
import * as camera from "./camera.js";
import * as consent from "./consent.js";
import * as enrol from "./enrol.js";
import * as integrity from "./integrity.js";
import * as kiosk from "./kiosk.js";
import * as people from "./people.js";
import * as recognise from "./recognise.js";
import { $, attempt, notice, problem, show } from "./ui.js";

const KEY_CHECK_SECONDS = 10;
const VIEWS = new Map(Object.entries({ recognise, kiosk, enrol, people, integrity }));
const form = $("#sign-in");
let role = null;
let current = null;

function route() {
  const wanted = location.hash.slice(1);
  const allowed = role === "admin" ? VIEWS.has(wanted) : wanted === "kiosk";
  const name = role && (allowed ? wanted : "recognise");
  current?.leave();
  current = VIEWS.get(name);
  document.body.dataset.role = role ?? "";
  form.hidden = !!role;
  $("nav").hidden = $("#sign-out").hidden = !role;
  $("#desk").hidden = !current?.usesCamera;
  $("#choose").hidden = !current?.receive;
  $("#desk").dataset.screen = name;
  if (!current?.usesCamera) camera.stop();
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.id !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.hidden = "admin" in link.dataset && role !== "admin";
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  current?.enter?.();
  $(current ? "main" : "#key").focus(); // or Tab would start at the form that the link names
  scrollTo(0, 0);
}

async function signIn() {
  ({ role } = await call("GET", "key"));
  $("#key").value = "";
  route();
  consent.statement().catch(() => {}); // the Enrol view asks again, and reports a failure
}

function signOut(refused) {
  if (!role) return sessionStorage.removeItem("key");
  sessionStorage.clear();
  if (refused) sessionStorage.setItem("refused", "yes");
  location.reload(); // so that no name or photo stays in the page
}

function explainRefusal() {
  show(
    form,
    notice(
      "warn",
      "You were signed out",
      "The key is no longer valid. It may have been revoked; ask for a new one.",
    ),
  );
}

// An idle tab must not go on showing people to a key that was revoked.
const checkKey = () => role && !document.hidden && call("GET", "key").catch(() => {});

form.onsubmit = (event) => {
  event.preventDefault();
  // Mail and word processors add quotes and invisible characters to what is copied.
  const key = $("#key").value.replace(/[^\x20-\x7e]/gu, (letter) =>
    /[\p{Cf}\p{Pi}\p{Pf}\s„‚]/u.test(letter) ? "" : "?",
  );
  sessionStorage.setItem("key", key.trim().replace(/^(["'`])(.*)\1$/, "$2"));
  attempt(form, form, signIn);
};
$("#sign-out").onclick = () => signOut(false);
$("#choose").onclick = () => $("#files").click();
$("#files").onchange = ({ target }) => {
  current.receive?.([...target.files]);
  target.value = "";
};
addEventListener("key-refused", () => signOut(true));
addEventListener("hashchange", route);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  current?.receive?.([...event.dataTransfer.files]);
});
document.addEventListener("visibilitychange", checkKey);
setInterval(checkKey, 1000 * KEY_CHECK_SECONDS);

if (sessionStorage.getItem("key")) {
  signIn().catch((error) => {
    route();
    if (error.code !== "unauthorized") return show(form, problem(error));
    sessionStorage.clear();
    explainRefusal();
  });
} else {
  route();
  if (sessionStorage.getItem("refused")) explainRefusal();
  sessionStorage.removeItem("refused");
}
