// A change form always opens with what is stored, even after Back. This keeps what was typed in it, with the
// version that it was typed over, so that the server can combine the two.
window.addEventListener("load", () => {
  const notice = document.getElementById("left-edits");
  const form = notice.closest("form");
  if (!history.state) history.replaceState(form.elements.form_id.value, "");
  const key = `edits ${history.state}`;

  function values() {
    const data = new FormData(form);
    for (const secret of form.querySelectorAll("[type=password], [name=csrfmiddlewaretoken]")) data.delete(secret.name);
    // The admin's two-box chooser selects its choices only when the form is sent.
    for (const box of form.querySelectorAll("select.filtered[id$=_to]")) {
      data.delete(box.name);
      for (const choice of SelectBox.cache[box.id]) data.append(box.name, choice.value);
    }
    return JSON.stringify([...data]);
  }

  // A form that comes back from a refused save holds edits from the start.
  const untouched = form.querySelector(".errornote") ? null : values();
  window.addEventListener("pagehide", () => {
    if (values() !== untouched) sessionStorage.setItem(key, values());
  });

  notice.hidden = !sessionStorage.getItem(key);
  notice.querySelector("button").addEventListener("click", () => {
    const sender = Object.assign(document.createElement("form"), { method: "post", action: form.action });
    const own = [["csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value], ["_held", "yes"]];
    for (const [name, value] of [...JSON.parse(sessionStorage.getItem(key)), ...own]) {
      sender.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    document.body.appendChild(sender).submit();
  });
});
