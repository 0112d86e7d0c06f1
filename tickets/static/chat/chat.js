const form = document.querySelector("form");
const [log, working, problem] = ["log", "working", "problem"].map((id) => document.getElementById(id));
const { text, address } = form.elements;
const randomId = () => crypto.getRandomValues(new Uint32Array(8)).join("-");
const shown = new Set();
let visitor = "";
let sending = Promise.resolve();
// Kept until the server has the message, so that sending it again cannot double it.
let unsent = null;

function anonymousVisitor() {
  try {
    return (localStorage.interlockVisitor ??= randomId());
  } catch {
    return randomId(); // Storage is blocked, so the chat lasts as long as the page.
  }
}

function show(conversation) {
  for (const message of conversation.messages.filter(({ id }) => !shown.has(id))) {
    shown.add(message.id);
    const bubble = Object.assign(document.createElement("p"), { className: message.who === "You" ? "mine" : "theirs" });
    bubble.append(Object.assign(document.createElement("b"), { textContent: message.who }), message.text);
    log.append(bubble);
  }
  const main = log.parentElement;
  working.hidden = !conversation.working;
  address.hidden = !conversation.asks_address;
  if (main.dataset.shown !== String(shown.size)) main.scrollTop = main.scrollHeight;
  main.dataset.shown = shown.size;
}

async function exchange(body) {
  const asking = visitor;
  const options = { method: body ? "POST" : "GET", body, headers: { "Interlock-Visitor": asking } };
  const answer = await fetch(form.action, options).then((response) => response.json()).catch(() => null);
  if (asking !== visitor) return true;
  if (body || answer?.error) {
    problem.textContent = answer ? answer.error : "That was not sent. Check your connection and try again.";
    problem.hidden = !problem.textContent;
  }
  if (answer?.messages) show(answer);
  return Boolean(answer?.messages);
}

async function poll() {
  if (visitor) await exchange();
  setTimeout(poll, working.hidden ? 4000 : 1000);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const message = { text: text.value, address: address.value, message_id: unsent?.text === text.value ? unsent.message_id : randomId() };
  text.value = "";
  text.focus();
  sending = sending.then(async () => {
    unsent = (await exchange(new URLSearchParams(message))) ? null : message;
    if (unsent) text.value = [message.text, text.value].filter(Boolean).join("\n");
  });
});

text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

const close = () => parent.postMessage("close", "*");
document.getElementById("close").addEventListener("click", close);
addEventListener("keydown", (event) => event.key === "Escape" && close());

addEventListener("message", (event) => {
  if (event.source !== parent || typeof event.data?.identity !== "string") return;
  const next = event.data.identity || (visitor.includes(".") ? "" : visitor) || anonymousVisitor();
  if (next !== visitor) {
    visitor = next;
    shown.clear();
    log.replaceChildren();
    exchange();
  }
  text.focus();
});
parent.postMessage("ready", "*");
poll();
