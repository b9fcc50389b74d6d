// A period's date pickers write into its text box, which is all that is sent.

const PERIOD = /^(?:from (.*?))?\s*((?:until|for) .*)?$/i;

document.addEventListener("input", ({ target }) => {
  const { picks } = target.dataset;
  if (!picks) return;
  const box = target.closest(".field").querySelector("input[name]");
  const [, start, end] = box.value.trim().match(PERIOD) ?? [];
  const parts = { from: start && `from ${start}`, until: end };
  parts[picks] = target.value && `${picks} ${target.value.replace("T", " ")}`;
  box.value = [parts.from, parts.until].filter(Boolean).join(" ");
});
