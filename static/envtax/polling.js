// The browser may share its cores with the stopwatch, so polls wait while nobody looks, and while a choice is open.
document.addEventListener("htmx:beforeRequest", (event) => {
  const isPoll = event.detail.elt.getAttribute("hx-trigger")?.startsWith("every");
  if (isPoll && (document.hidden || document.querySelector(".picker[open]"))) event.preventDefault();
});
