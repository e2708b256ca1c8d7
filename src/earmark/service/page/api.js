// Calls to the server. The key goes in a header, never a cookie, so no other site can use it.

const SECONDS = 30;
export const RECEIPT_SECONDS = 120; // a receipt waits up to a minute for the chain

// `body` is a list of form fields, or an object to send as JSON. A reply that is not JSON is a Blob.
export async function call(method, path, body, seconds = SECONDS) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  if (Array.isArray(body)) {
    const fields = body;
    body = new FormData();
    for (const field of fields) body.append(...field);
  } else if (body) {
    body = JSON.stringify(body);
    headers["Content-Type"] = "application/json";
  }
  let response, reply;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers,
      body,
      signal: AbortSignal.timeout(1000 * seconds),
    });
    reply = await (response.headers.get("Content-Type")?.includes("json")
      ? response.json()
      : response.blob());
  } catch (error) {
    const what = error.name === "TimeoutError" ? "did not answer" : "cannot be reached";
    throw new Error(
      `The server ${what}. Check that it is running, and look whether any change was made before repeating it.`,
    );
  }
  if (response.ok) return reply;
  if (response.status === 401) dispatchEvent(new Event("key-refused"));
  const message =
    reply.code === "unauthorized"
      ? "That key is not valid."
      : inPlainWords(
          reply.code,
          reply.error ?? `The server's reply was ${response.status}. Try again.`,
        );
  throw Object.assign(new Error(message), reply);
}

// The server's messages end with the command line's options, which mean nothing here.
export function inPlainWords(code, message) {
  if (code === "no_ear")
    return "No ear was found. Show the side of the head, closer and in good light.";
  const plain = message.replace(/[,;.]? (or |To insist, )?(use|add) --(allow \w+|force)\.?$/, "");
  return plain
    .replace(
      /^(the|a|an|it|this|not|nobody|no|one) /,
      (word) => word[0].toUpperCase() + word.slice(1),
    )
    .replace(/[^.?]$/, "$&.");
}

export const subjectPath = (name) => `subjects/${encodeURIComponent(name)}`;

// The server chooses the ear and judges it. `advice` is null if nothing needs to change.
export async function judge(file, crop = false) {
  const quality = await call("POST", `quality?crop=${crop}`, [["photo", file]]);
  return { ...quality, advice: quality.advice && inPlainWords(quality.reason, quality.advice) };
}

// Null if nobody is enrolled under that subject, or one that is spelled almost like it.
export const lookUp = (subject) =>
  call("GET", subjectPath(subject)).catch((error) => {
    if (error.code !== "unknown_subject") throw error;
    return null;
  });
