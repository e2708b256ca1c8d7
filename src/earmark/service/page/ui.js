// Building blocks. Text is only ever added as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function notice(tone, title, detail = "", ...more) {
  const heading = element("strong", { dir: "auto" }, title);
  return element("div", { className: tone }, heading, element("span", {}, detail), ...more);
}

export function show(view, ...notices) {
  const outcome = $(".outcome", view);
  outcome.replaceChildren(...notices);
  if (notices.length) outcome.scrollIntoView({ block: "nearest" });
}

export const problem = (error) =>
  notice("bad", "That did not work", error.message[0].toUpperCase() + error.message.slice(1));

// Runs one action of a view at a time, and shows why it failed.
export async function attempt(view, action) {
  if (view.ariaBusy === "true") return;
  view.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    show(view, problem(error));
  } finally {
    view.ariaBusy = "false";
  }
}

export function ask(title, detail, verb, tone = "") {
  const dialog = $("#question");
  $("h2", dialog).textContent = title;
  $("p", dialog).textContent = detail;
  Object.assign($("[value=yes]", dialog), { textContent: verb, className: `primary ${tone}` });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

export function download(name, receipt) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(receipt)], { type: "application/json" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
