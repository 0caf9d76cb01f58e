"use strict";
const $ = (selector) => document.querySelector(selector);
const REFRESH_MS = 2000;
const current = () => `v1/experiments/${$("#names").value}`;

// A token in the fragment never reaches a server's log; keep it out of the history too.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.token = given;
  history.replaceState(null, "", location.pathname);
}

async function call(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.token}` },
    body: body && JSON.stringify(body),
  });
  if (response.status === 401 || response.status === 403) delete sessionStorage.token;
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function offer(select, names, chosen = select.value) {
  if (JSON.stringify([...select.options].map((o) => o.value)) !== JSON.stringify(names)) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  if (names.includes(chosen)) select.value = chosen;
}

async function refresh(name) {
  if (!sessionStorage.token) return;
  const { experiments } = await (await call("v1/experiments")).json();
  offer($("#names"), experiments, name);
  $("#experiment").hidden = !experiments.length;
  if (!experiments.length) return;
  const path = current();
  const status = await (await call(path)).json();
  const view = await (await call(`${path}/view`)).text();
  if (path !== current()) return;
  $("#view").innerHTML = view; // the server's template has escaped every name
  offer($("#conclude select"), status.arms.filter((arm) => !arm.retired).map((arm) => arm.name));
  $("#pause").disabled = status.state !== "running";
  $("#resume").disabled = status.state === "running";
  $("#add").hidden = $("#conclude").hidden = status.state === "concluded";
  const curl = (route, body) =>
    `curl ${new URL(`${path}/${route}`, location)} \\\n` +
    `  -H "Authorization: Bearer $BRAZO_CLIENT_TOKEN" -d '${body}'`;
  const context = status.segments ? ', "context": {"device": "phone"}' : "";
  const snippet =
    `# Which arm should this visitor see?\n${curl("decisions", `{"unit": "user-17"${context}}`)}\n\n` +
    `# Later, what came of it:\n${curl("rewards", '{"unit": "user-17", "value": 1}')}`;
  if ($("#snippet").textContent !== snippet) $("#snippet").textContent = snippet;
}

async function attempt(work, clears = true) {
  try {
    await refresh(await work());
    if (clears) $("#error").hidden = true;
  } catch (error) {
    $("#error").textContent = error.message;
    $("#error").hidden = false;
  }
  $("#login").hidden = Boolean(sessionStorage.token);
  $("main").hidden = !sessionStorage.token;
}

function onSubmit(selector, work) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    attempt(() => work(Object.fromEntries(new FormData(event.target))));
  };
}

const act = async (route, body = {}) => void (await call(`${current()}/${route}`, body));

onSubmit("#login", ({ token }) => void (sessionStorage.token = token.trim()));
onSubmit("#add", ({ arm }) => act("arms", { arm: arm.trim() }));
onSubmit("#conclude", async ({ winner }) => {
  if (confirm(`Serve "${winner}" to everyone? Resume undoes this.`)) await act("conclude", { winner });
});
onSubmit("#create", async ({ direction, arms, context, ...fields }) => {
  const names = arms.split("\n").map((arm) => arm.trim()).filter(Boolean);
  const choices = { minimize: direction === "lower", context: context === "yes" };
  await call("v1/experiments", { ...fields, arms: names, ...choices });
  return fields.name;
});
$("#names").onchange = () => attempt(() => {});
$("#pause").onclick = () => attempt(() => act("pause"));
$("#resume").onclick = () => attempt(() => act("resume"));
$("#export").onclick = () =>
  attempt(async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await (await call(`${current()}/export`)).blob());
    link.download = `${$("#names").value}.csv`;
    link.click();
  });

(async function poll() {
  if (!document.hidden) await attempt(() => {}, false);
  setTimeout(poll, REFRESH_MS);
})();
