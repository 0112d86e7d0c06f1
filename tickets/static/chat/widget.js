// The one script that a shop embeds. The chat itself lives in a frame, apart from the shop's page.
(() => {
  const script = document.currentScript;
  const { origin } = new URL(script.src);
  const corner = "position:fixed;right:16px;bottom:16px;z-index:2147483000;border:0;box-shadow:0 6px 28px #0004;";

  const button = Object.assign(document.createElement("button"), { type: "button", textContent: script.dataset.label || "Chat with us" });
  button.style.cssText = `${corner}min-height:48px;padding:0 22px;border-radius:24px;background:#0b7560;color:#fff;font:600 16px system-ui;cursor:pointer`;
  const frame = Object.assign(document.createElement("iframe"), { title: "Support chat", src: `${origin}/chat/${script.dataset.widget}/` });
  frame.style.cssText = `${corner}width:min(390px,100vw - 32px);height:min(620px,100dvh - 32px);border-radius:14px`;

  // The identity goes by message, so that it stands in no URL and no log.
  const greet = () => frame.contentWindow.postMessage({ identity: script.dataset.identity || "" }, origin);
  const show = (open) => {
    frame.style.display = open ? "block" : "none";
    button.style.display = open ? "none" : "block";
    (open ? frame : button).focus();
  };

  button.addEventListener("click", () => {
    if (!frame.isConnected) document.body.append(frame);
    show(true);
    greet();
  });
  addEventListener("message", (event) => {
    if (event.source !== frame.contentWindow || event.origin !== origin) return;
    if (event.data === "ready") greet();
    if (event.data === "close") show(false);
  });
  if (document.body) document.body.append(button);
  else addEventListener("DOMContentLoaded", () => document.body.append(button));
})();
