// Signing in, and moving between the views.

import { call } from "./api.js";
import * as camera from "./camera.js";
import * as enrol from "./enrol.js";
import * as integrity from "./integrity.js";
import * as people from "./people.js";
import * as recognise from "./recognise.js";
import { $, attempt } from "./ui.js";

const VIEWS = new Map(Object.entries({ recognise, enrol, people, integrity }));
let role = null;
let current = null;

function route() {
  const wanted = location.hash.slice(1);
  const name = role && (role === "admin" && VIEWS.has(wanted) ? wanted : "recognise");
  current = VIEWS.get(name);
  $("#sign-in").hidden = !!role;
  $("nav").hidden = $("#sign-out").hidden = !role;
  $("#desk").hidden = !current?.receive;
  if (!current?.receive) camera.stop();
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.id !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.hidden = "admin" in link.dataset && role !== "admin";
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  if (current) current.enter();
  else $("#key").focus();
  scrollTo(0, 0);
}

async function signIn() {
  ({ role } = await call("GET", "key"));
  $("#key").value = "";
  route();
}

function signOut() {
  sessionStorage.removeItem("key");
  if (role) location.reload(); // so that no name or photo stays in the page
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", $("#key").value.trim());
  attempt($("#sign-in"), signIn);
};
$("#sign-out").onclick = signOut;
$("#choose").onclick = () => $("#files").click();
$("#files").onchange = ({ target }) => {
  current.receive([...target.files]);
  target.value = "";
};
addEventListener("signed-out", signOut);
addEventListener("hashchange", route);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  current?.receive?.([...event.dataTransfer.files]);
});

if (sessionStorage.getItem("key")) signIn().catch(route);
else route();
