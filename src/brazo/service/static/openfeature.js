// For OpenFeature's web SDK, whose provider fetches all flags ahead of time. That only reserves arms.
// This hook counts a visitor when the page really reads a flag, and `reward` says what came of it.
export function brazo({ baseUrl, token }) {
  const exposures = new Map();

  async function post(path, body, attempts = 3) {
    const response = await fetch(`${baseUrl.replace(/\/$/, "")}/${path}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      keepalive: true, // it outlives a click that leaves the page
    }).catch(() => undefined);
    if (response?.status < 500 && response.status !== 429) return response.json();
    if (attempts === 1) throw new Error("Brazo cannot be reached.");
    await new Promise((resume) => setTimeout(resume, 500));
    return post(path, body, attempts - 1);
  }

  return {
    hook: {
      after({ flagKey, context }, { variant, flagMetadata }) {
        const key = JSON.stringify([flagKey, context.targetingKey]);
        if (!flagMetadata.reserved || exposures.get(key)?.variant === variant) return;
        const sent = post(`ofrep/v1/evaluate/flags/${encodeURIComponent(flagKey)}`, { context, shown: variant });
        exposures.set(key, { variant, sent: sent.catch(() => exposures.delete(key)) });
      },
    },

    // `details` may have an event and a metric. The made-up event id lets a retry count once.
    async reward(experiment, unit, value = 1, details = {}) {
      await exposures.get(JSON.stringify([experiment, unit]))?.sent;
      const event = `~${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
      const reply = await post(`v1/experiments/${encodeURIComponent(experiment)}/rewards`, { unit, value, event, ...details });
      if (reply.error) throw new Error(reply.error);
      return reply.status;
    },
  };
}
