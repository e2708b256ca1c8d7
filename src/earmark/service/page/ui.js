// Building blocks. Text is only ever added as text, never as markup.

const PATIENCE = 1500; // milliseconds

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (text, onclick, properties) =>
  element("button", { type: "button", onclick, ...properties }, text);
export const hint = (text) => element("span", { className: "hint" }, text);
export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const titled = ({ subject, name }) => (name ? `${name} (${subject})` : subject);

export function notice(tone, title, detail = "", ...more) {
  const heading = element("strong", { dir: "auto" }, title);
  return element("div", { className: tone }, heading, element("span", {}, detail), ...more);
}

export function show(view, ...notices) {
  const outcome = $(".outcome", view);
  outcome.replaceChildren(...notices);
  if (notices.length) outcome.scrollIntoView({ block: "nearest" });
}

export const problem = (error) => notice("bad", "That did not work", error.message);

const queues = new Map(); // view → its last action

// Runs an action after the view's earlier ones. It says when one is slow, and why one failed.
export function enqueue(view, action, slow = "Waiting for the server…") {
  const turn = (queues.get(view) ?? Promise.resolve()).then(async () => {
    const waiting = element("p", {}, slow);
    const timer = setInterval(
      () =>
        $("#question").open
          ? waiting.remove()
          : waiting.isConnected || $("#waiting").append(waiting),
      PATIENCE,
    );
    try {
      await action();
    } catch (error) {
      show(view, problem(error));
    }
    clearInterval(timer);
    waiting.remove();
    if (queues.get(view) === turn) view.ariaBusy = "false";
  });
  queues.set(view, turn);
  view.ariaBusy = "true";
  return turn;
}

const pressed = new WeakSet();

// As enqueue, but a second press of the same control is one press.
export async function attempt(view, control, action, slow) {
  if (pressed.has(control)) return;
  pressed.add(control);
  await enqueue(view, action, slow);
  pressed.delete(control);
}

// Resolves to the chosen key of `choices`, {key: [label, class]}, or to "" for Cancel.
export function ask(title, detail, choices) {
  const dialog = $("#question");
  $("h2", dialog).textContent = title;
  $("p", dialog).textContent = detail;
  const buttons = Object.entries(choices).map(([value, [label, className = ""]]) =>
    element("button", { value, className }, label),
  );
  $(".row", dialog).replaceChildren(
    element("button", { value: "", autofocus: true }, "Cancel"),
    ...buttons,
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue)));
}

export function download(name, content) {
  const blob =
    content instanceof Blob
      ? content
      : new Blob([JSON.stringify(content)], { type: "application/json" });
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
