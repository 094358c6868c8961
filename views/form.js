// Sends the forms of form.html, and shows each outcome beside its button.

/**
 * @param {string} url
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function call(url, options) {
  const response = await fetch(url, options);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail ?? reply.message);
  return reply;
}

/**
 * @param {string} id
 * @param {(form: HTMLFormElement) => Promise<string>} submit
 */
function handle(id, submit) {
  const form = document.forms.namedItem(id);
  const [button, output] = [form?.querySelector("button"), form?.querySelector("output")];
  if (!form || !button || !output) return;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    output.value = await submit(form).catch((error) => error.message);
    button.disabled = false;
  });
}

handle("deploy", async (form) => {
  const { filename } = await call(`/new_contract/${form.dataset.template}`);
  await call(`/deployContract/${encodeURIComponent(filename)}`);
  location.reload();
  return "Deployed.";
});

handle("fact", async (form) => {
  const filled = [...form.querySelectorAll("input")].filter((input) => input.value !== "");
  const fact = Object.fromEntries(filled.map((input) => [input.dataset.column, input.value]));
  const headers = { "Content-Type": "application/json" };
  const { facts } = await call(form.dataset.url ?? "", { method: "POST", headers, body: JSON.stringify(fact) });
  form.reset();
  return `Added. Facts in the table: ${facts}.`;
});
