"use strict";
// Set before the body is parsed, so that thousands of trials are never laid out. Without scripts, all are shown.
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const STEP = 100;
  const [filters, search, outcome, target, count, more] = ["filters", "search", "outcome", "target", "count", "more"]
    .map((id) => document.getElementById(id));
  if (!filters) return; // a comparison by itself lists no trials
  const trials = [...document.querySelectorAll(".trial")];
  if (!trials.length) return;
  const texts = new Map();
  let limit = STEP;

  // Labels are the same in every trial, so a search of them would find all.
  function textOf(trial) {
    if (!texts.has(trial)) {
      const parts = [...trial.querySelectorAll("summary b, .gist, dd")];
      texts.set(trial, parts.map((part) => part.textContent).join("\n").toLowerCase());
    }
    return texts.get(trial);
  }

  function show() {
    const sought = search.value.trim().toLowerCase();
    let found = 0;
    for (const trial of trials) {
      const matches = (!outcome.value || trial.classList.contains(outcome.value))
        && (!target.value || trial.dataset.target === target.value)
        && (!sought || textOf(trial).includes(sought));
      trial.classList.toggle("shown", matches && ++found <= limit);
    }
    const all = `${found.toLocaleString("en")} ${found === 1 ? "trial" : "trials"}`;
    count.textContent = !found ? "No trial matches." : found > limit ? `${limit.toLocaleString("en")} of ${all}` : all;
    more.hidden = found <= limit;
  }

  filters.addEventListener("input", () => { limit = STEP; show(); });
  more.addEventListener("click", () => { limit += 5 * STEP; show(); });
  filters.hidden = false;
  show();
});
