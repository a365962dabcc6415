// Streamlit's date field takes a typed date only once its calendar closes and it loses the focus.
window.sqlkitKeys ??= document.addEventListener("keydown", (event) => {
  const part = event.target;
  if (event.key !== "Enter" || !part.matches("[data-testid=stDateInputField] [role=spinbutton]")) return;
  part.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  requestAnimationFrame(() => part.blur());
}, true) ?? true;
