// Keeps each test's sentence in step with its fields. The server words it, as it does for the public page.
const newestRequest = new WeakMap();

async function showSentence(test, form) {
  const fields = [...new FormData(form)].filter(([name]) => name === "system" || name.startsWith(`${test.id}-`));
  const query = new URLSearchParams([...fields, ["prefix", test.id]]);
  const request = fetch(`${form.querySelector("[data-sentences]").dataset.sentences}?${query}`)
    .then((response) => response.json())
    .catch(() => ({ sentence: "The sentence could not be updated. Preview the claim to see it." }));
  newestRequest.set(test, request);
  const { sentence } = await request;
  if (newestRequest.get(test) === request) test.querySelector(".field-in_words .readonly").textContent = sentence;
}

document.addEventListener("change", ({ target }) => {
  for (const test of document.querySelectorAll("#tests-group .inline-related:not(.empty-form)")) {
    if (test.contains(target) || target.name === "system") showSentence(test, target.form);
  }
});
