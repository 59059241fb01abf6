// Updates the calculator's results as its inputs change. The inputs themselves are never replaced.
(() => {
  "use strict";

  const PAUSE_MS = 300;
  const READS_INPUTS = /^\/(|tax\/|compare\/|report\/|export\/tax\.csv)$/;
  const form = document.getElementById("workload");
  if (!form) return;
  const outcome = document.getElementById("outcome");
  const unsent = new Set();
  const opened = new Set();
  let timer, request;

  async function update() {
    const url = new URL(form.action);
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    request = new AbortController();
    try {
      const response = await fetch(url, { signal: request.signal });
      if (!response.ok) throw new Error(response.statusText);
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
      history.replaceState(null, "", url);
    } catch (error) {
      // Old figures must not stand beside new inputs, so the browser shows what went wrong.
      if (error.name !== "AbortError") location.assign(url);
    }
  }

  function show(fresh) {
    for (const id of opened) fresh.getElementById(id)?.setAttribute("open", "");
    for (const part of document.querySelectorAll("[data-follows-inputs]")) {
      const update = fresh.getElementById(part.id);
      if (update && update.innerHTML !== part.innerHTML) part.replaceChildren(...update.childNodes);
    }
    for (const input of form.querySelectorAll(".field :is(input, select)")) showChecked(input, fresh);
    unsent.clear();
    outcome.removeAttribute("aria-busy");
    document.getElementById("spoken").textContent = outcome.querySelector("h1").textContent;
    document.dispatchEvent(new Event("envtax:updated"));
  }

  function showChecked(input, fresh) {
    const checked = fresh.getElementById(input.id);
    if (checked.placeholder) input.placeholder = checked.placeholder;
    for (const name of ["aria-invalid", "aria-describedby"]) {
      if (checked.hasAttribute(name)) input.setAttribute(name, checked.getAttribute(name));
      else input.removeAttribute(name);
    }
    input.parentElement.querySelector(".errorlist")?.remove();
    input.parentElement.append(...checked.parentElement.querySelectorAll(".errorlist"));
  }

  form.addEventListener("input", (event) => {
    unsent.add(event.target);
    outcome.setAttribute("aria-busy", "true");
    request?.abort();
    clearTimeout(timer);
    timer = setTimeout(update, PAUSE_MS);
  });

  outcome.addEventListener("toggle", ({ target }) => opened[target.open ? "add" : "delete"](target.id), true);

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
