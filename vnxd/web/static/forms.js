// Sends each form that has `data-api` to the API as JSON, and says what came of it. `refresh` is in live.js.
"use strict";

const TOAST_MS = 5000;
const toast = document.getElementById("toast");
const sending = new WeakSet();
let toastTimer;

function announce(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), TOAST_MS);
}

function refuse(form, message) {
  const refusal = Object.assign(document.createElement("p"), { className: "refusal", id: "refusal", role: "alert" });
  refusal.textContent = message[0].toUpperCase() + message.slice(1);
  if (!form.isConnected || form.matches(".command")) return announce(refusal.textContent);
  form.append(refusal);
  refusal.scrollIntoView({ block: "nearest" });
}

// Empty fields are left out, and several of one name are joined by commas.
function bodyOf(form, button) {
  const fields = new FormData(form);
  const given = [...fields.keys()].map((name) => [name, fields.getAll(name).join(",")]);
  return { ...Object.fromEntries(given.filter(([, value]) => value.trim())), ...JSON.parse(button?.dataset.body ?? "{}") };
}

async function send(form, button) {
  const body = bodyOf(form, button);
  if (form.closest(".ask") && !Object.keys(body).length) return refuse(form, "write an answer, or choose one.");
  const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) return refuse(form, reply.error);
  form.reset();
  if (form.dataset.then) {
    sessionStorage.setItem("toast", reply.message);
    return location.assign(form.dataset.then);
  }
  announce(reply.message ?? form.dataset.done);
}

document.addEventListener("submit", async (event) => {
  const [form, button] = [event.target, event.submitter];
  if (!form.hasAttribute("data-api")) return;
  event.preventDefault();
  if (sending.has(form) || button?.ariaDisabled || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  sending.add(form);
  document.getElementById("refusal")?.remove();
  form.ariaBusy = "true";
  await send(form, button).catch(() => refuse(form, "the server did not answer. Look whether it was done before you try again."));
  form.ariaBusy = null;
  lastText = "";
  await refresh();
  sending.delete(form);
});

// Ctrl-Enter sends a box of words, where its form has only one button.
document.addEventListener("keydown", (event) => {
  const buttons = event.target.form?.querySelectorAll("button");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && buttons?.length === 1) buttons[0].click();
});

if (sessionStorage.getItem("toast")) announce(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
