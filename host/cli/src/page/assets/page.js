// Talks to the passkey, copies commands and watches for new calls. Bulkhead itself writes all markup.

const NEWS_INTERVAL_MS = 2000;
const CEREMONY_MS = 120_000;

/**
 * @typedef {{ claims: string, challenge: string, passkeys: string[] }} Draft
 * @typedef {{ name: string, user: string, challenge: string, algorithms: number[], passkeys: string[] }} Enrolment
 */

/** @param {string} text */
function decode(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (one) => one.charCodeAt(0));
}

/** @param {ArrayBuffer | null} bytes */
function encode(bytes) {
  const text = btoa(String.fromCharCode(...new Uint8Array(bytes ?? [])));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * @param {string[]} ids
 * @returns {PublicKeyCredentialDescriptor[]}
 */
function descriptors(ids) {
  return ids.map((id) => ({ type: "public-key", id: decode(id) }));
}

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} path
 * @param {unknown} body
 */
async function post(path, body) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("Bulkhead no longer answers. Ask your assistant to try again, or run: bulkhead ui");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {unknown} deed */
async function sign(deed) {
  /** @type {Draft} */
  const { claims, challenge, passkeys } = await (await post("draft", deed)).json();
  const credential = await navigator.credentials.get({
    publicKey: {
      challenge: decode(challenge),
      allowCredentials: descriptors(passkeys),
      userVerification: "required",
      timeout: CEREMONY_MS,
    },
  });
  const { rawId, response } = /** @type {PublicKeyCredential & { response: AuthenticatorAssertionResponse }} */ (
    credential
  );
  const assertion = {
    id: encode(rawId),
    client_data: encode(response.clientDataJSON),
    authenticator_data: encode(response.authenticatorData),
    signature: encode(response.signature),
  };
  const outcome = await (await post("sign", { deed, claims, assertion })).text();
  document.getElementById("standing")?.replaceChildren(outcome.split(".")[0]);
  return outcome;
}

/** @param {Enrolment} enrolment */
async function enrol({ name, user, challenge, algorithms, passkeys }) {
  const credential = await navigator.credentials.create({
    publicKey: {
      rp: { name: "Bulkhead" },
      user: { id: decode(user), name: `Bulkhead: ${name}`, displayName: `Bulkhead: ${name}` },
      challenge: decode(challenge),
      pubKeyCredParams: algorithms.map((alg) => ({ type: "public-key", alg })),
      excludeCredentials: descriptors(passkeys),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
      timeout: CEREMONY_MS,
    },
  });
  const { rawId, response } = /** @type {PublicKeyCredential & { response: AuthenticatorAttestationResponse }} */ (
    credential
  );
  const code = await post("enrol", {
    id: encode(rawId),
    public_key: encode(response.getPublicKey()),
    client_data: encode(response.clientDataJSON),
    authenticator_data: encode(response.getAuthenticatorData()),
  });
  element("code").textContent = await code.text();
  element("enrolled").hidden = false;
  return "Your passkey counts once the terminal has that code. Then you can close this page.";
}

/** @param {unknown} error */
function explain(error) {
  if (!window.PublicKeyCredential) return "This browser has no passkeys. Open this address in your usual browser.";
  if (!(error instanceof Error)) return String(error);
  if (error.name === "NotAllowedError") return "Your passkey was not used, so nothing was done. You can try again.";
  if (error.name === "InvalidStateError") return "This device already has a passkey that Bulkhead accepts.";
  return error.message;
}

/** @param {() => Promise<string>} ceremony */
async function perform(ceremony) {
  const [status, actions] = [element("status"), /** @type {HTMLElement} */ (document.querySelector(".actions"))];
  actions.inert = true;
  [status.className, status.textContent] = ["busy", "Waiting for your passkey…"];
  try {
    [status.textContent, status.className] = [await ceremony(), "done"];
    actions.hidden = true;
  } catch (error) {
    [status.textContent, status.className] = [explain(error), "failed"];
  }
  actions.inert = false;
  status.focus();
}

/**
 * @param {HTMLElement} button
 * @param {string} command
 */
async function copy(button, command) {
  button.textContent = await navigator.clipboard.writeText(command).then(
    () => "Copied",
    () => "Not copied",
  );
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// A review is never replaced while someone may be reading it.
async function watch() {
  const notice = document.getElementById("news");
  if (!notice?.hidden || document.hidden) return;
  const response = await fetch("news").catch(() => null);
  if (!response?.ok || (await response.text()) === notice.dataset.news) return;
  if ("isEmpty" in notice.dataset) location.reload();
  else notice.hidden = false;
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { deed, enrol: enrolment, copy: command } = target.dataset;
  if (deed) void perform(() => sign(JSON.parse(deed)));
  if (enrolment) void perform(() => enrol(JSON.parse(enrolment)));
  if (command) void copy(target, command);
});
setInterval(watch, NEWS_INTERVAL_MS);
