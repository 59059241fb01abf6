// Updates a page's results as its form's inputs change. The inputs themselves are never replaced.
(() => {
  "use strict";

  const PAUSE_MS = 300;
  const READS_INPUTS = /^\/(|tax\/|compare\/|report\/|export\/tax\.csv)$/;
  const form = document.querySelector("form[data-updates-page]");
  if (!form) return;
  const spoken = document.getElementById("spoken");
  const unsent = new Set();
  const opened = new Set();
  let timer, request;

  // An input is inside an element whose data-changes names the parts that it makes stale.
  const awaited = () => document.querySelectorAll("[data-follows-inputs][aria-busy]");

  async function update() {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const address = (path) => Object.assign(new URL(path, location.href), { search: query, hash: "" });
    const { signal } = (request = new AbortController());
    try {
      // A form may name an address that has just the parts that are quick to make.
      for (const path of [form.dataset.quick, form.action]) {
        if (!path || !awaited().length) continue;
        const response = await fetch(address(path), { signal });
        if (!response.ok) throw new Error(response.statusText);
        if (new URL(response.url).pathname !== address(path).pathname) return location.assign(response.url);
        show(new DOMParser().parseFromString(await response.text(), "text/html"));
        history.replaceState(null, "", address(form.action));
      }
    } catch (error) {
      // Old figures must not stand beside new inputs, so the browser shows what went wrong.
      if (error.name !== "AbortError") location.assign(address(form.action));
    }
  }

  function show(fresh) {
    for (const id of opened) fresh.getElementById(id)?.setAttribute("open", "");
    for (const part of document.querySelectorAll("[data-follows-inputs]")) {
      const update = fresh.getElementById(part.id);
      if (!update?.hasAttribute("data-follows-inputs")) continue;
      if (update.innerHTML !== part.innerHTML) part.replaceChildren(...update.childNodes);
      if (part.hasAttribute("aria-busy")) spoken.textContent = part.querySelector("h1, .lede")?.textContent ?? "";
      part.removeAttribute("aria-busy");
    }
    for (const input of form.elements) if (input.closest(".field")) showChecked(input, fresh);
    unsent.clear();
    document.dispatchEvent(new Event("envtax:updated"));
  }

  function showChecked(input, fresh) {
    const checked = fresh.getElementById(input.id);
    if (!checked) return;
    if (checked.placeholder) input.placeholder = checked.placeholder;
    for (const name of ["aria-invalid", "aria-describedby"]) {
      if (checked.hasAttribute(name)) input.setAttribute(name, checked.getAttribute(name));
      else input.removeAttribute(name);
    }
    input.closest(".field").querySelector(".errorlist")?.remove();
    input.closest(".field").append(...checked.closest(".field").querySelectorAll(".errorlist"));
  }

  document.addEventListener("input", ({ target }) => {
    if (target.form !== form) return;
    unsent.add(target);
    for (const id of target.closest("[data-changes]").dataset.changes.split(" ")) {
      document.getElementById(id)?.setAttribute("aria-busy", "true");
    }
    request?.abort();
    clearTimeout(timer);
    timer = setTimeout(update, PAUSE_MS);
  });

  document.addEventListener("toggle", ({ target }) => opened[target.open ? "add" : "delete"](target.id), true);

  // A link that is followed before the update arrives takes the newest values along.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([href^='#'])");
    if (!link || link.origin !== location.origin || !READS_INPUTS.test(link.pathname)) return;
    const url = new URL(link.href);
    for (const { name, value } of unsent) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    link.href = url;
  });
})();
