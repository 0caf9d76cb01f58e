// Talks to the service, and turns every failure into plain words.
const PATIENCE_MS = 15_000;

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

// Returns the reply's body, as text or as a blob. A download may take as long as it needs.
export async function request(path, { method = "GET", body, as = "text" } = {}) {
  let response, content;
  try {
    response = await fetch(path, {
      method,
      headers: { Authorization: `Bearer ${sessionStorage.token}` },
      body: body && JSON.stringify(body),
      signal: as === "text" ? AbortSignal.timeout(PATIENCE_MS) : undefined,
    });
    content = await response[response.ok ? as : "text"]();
  } catch (error) {
    const slow = ["TimeoutError", "AbortError"].includes(error.name);
    throw new Refusal(slow ? "The service is not answering." : "The service cannot be reached.");
  }
  if (response.ok) return content;
  if (response.headers.get("Content-Type") === "application/json" && content.startsWith('{"error"')) {
    throw new Refusal(JSON.parse(content).error, response.status);
  }
  throw new Refusal(`The service cannot be reached (HTTP ${response.status}).`);
}
