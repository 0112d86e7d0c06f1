// Keys and small comforts. Every form works without this file.

document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

const loadedAt = performance.now();
const afterDecision = Boolean(document.querySelector(".flash"));
const isField = (element) => element.matches("input, textarea, select");

function moveBy(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const open = rows.findIndex((row) => row.hasAttribute("aria-current"));
  if (document.querySelector(".card")) rows[open + step]?.click();
  else rows[rows.indexOf(document.activeElement) + step]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isField(event.target)) event.target.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.dataset.submits) {
    event.target.form.querySelector(`button[value="${event.target.dataset.submits}"]`)?.click();
  }
  if (isField(event.target) || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "j" || event.key === "k") return moveBy(event.key === "j" ? 1 : -1);

  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (isField(target)) {
    target.closest("details")?.setAttribute("open", "");
    target.focus();
  } else if (!afterDecision || performance.now() - loadedAt > 500) {
    // A key struck twice must not decide the next card unread.
    target.click();
  }
});

// Nor must a double click.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// The button must not name an amount that is no longer the one in the form.
function updateApproveLabel() {
  const label = document.querySelector("[data-approve] [data-label]");
  const fields = [...document.querySelectorAll("[data-edits]")];
  if (label && fields.some((field) => field.value !== field.defaultValue)) label.textContent = "Approve as edited";
}
document.addEventListener("input", updateApproveLabel);
// After Back, the browser restores the fields only once `pageshow` has fired.
window.addEventListener("pageshow", () => setTimeout(updateApproveLabel));

// What was typed on a ticket outlives a reload, until it has been sent.
for (const field of document.querySelectorAll(".composer textarea[data-key]")) {
  const key = `draft ${location.pathname} ${field.dataset.key}`;
  field.value ||= sessionStorage[key] ?? "";
  field.addEventListener("input", () => (sessionStorage[key] = field.value));
  field.form.addEventListener("submit", () => sessionStorage.removeItem(key));
}

// A refresh never moves what is under the pointer or has the focus.
document.addEventListener("htmx:before:request", (event) => {
  if (event.target.matches("[data-holds-still]:is(:hover, :focus-within)")) event.preventDefault();
});
