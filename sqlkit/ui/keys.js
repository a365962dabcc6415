// Streamlit's date field accepts a typed date only when its calendar closes and it loses the focus.
// This makes Enter do both.
window.sqlkitKeys ??= document.addEventListener("keydown", (event) => {
  const part = event.target;
  if (event.key !== "Enter" || !part.matches("[data-testid=stDateInputField] [role=spinbutton]")) return;
  part.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  requestAnimationFrame(() => part.blur());
}, true) ?? true;
