// Calls to the server. The key goes in a header, never a cookie, so no other site can use it.

export async function call(method, path, fields) {
  let body;
  if (fields) {
    body = new FormData();
    for (const [name, value] of fields) body.append(name, value);
  }
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  const response = await fetch(`v1/${path}`, { method, headers, body }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const reply = await response.json().catch(() => ({ error: `The reply was ${response.status}.` }));
  if (response.ok) return reply;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  const message = {
    no_ear: "No ear was found. Show the side of the head, closer and in good light.",
    unauthorized: "That key is not valid.",
  }[reply.code];
  throw Object.assign(new Error(message ?? reply.error), { code: reply.code, reason: reply.reason, photo: reply.photo });
}

export const subjectPath = (name) => `subjects/${encodeURIComponent(name)}`;
