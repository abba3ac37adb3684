// Show the rules for which each query term matches a condition, the label or its description.
const MAX_EXPANDED_RULES = 500; // later sections stay collapsed, which keeps typing responsive
const MIN_CODE_LENGTH = 3;
const RULE_NUMBER = /\brule\s*#?(\d+)\b/;
const query = document.getElementById("query");
const splitWords = (text) => (text ?? "").toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

function readSearchFields(element, text) {
  const labels = JSON.parse(element.dataset.labels ?? "[]").map((label) => label.toLowerCase());
  return {
    element,
    labels,
    text: `${text} ${element.dataset.words ?? ""}`.toLowerCase(),
    words: splitWords(`${element.dataset.words ?? ""} ${labels.join(" ")}`),
    prefixes: splitWords(element.dataset.prefixes),
  };
}

const sections = [...document.querySelectorAll("#rules details")].map((details) => ({
  ...readSearchFields(details, ""),
  wasOpen: details.open,
  counter: details.querySelector("summary").appendChild(document.createElement("output")),
  rules: [...details.querySelectorAll(".rules tbody tr")].map((row) => readSearchFields(row, row.cells[0].textContent)),
}));
const entries = sections.flatMap((section) => [section, ...section.rules]);

function buildMatcher(term) {
  // Punctuation is significant: "<=50k" must not match ">50k".
  if (splitWords(term)[0] !== term) {
    return ({ labels, text }) => text.includes(term) || labels.some((label) => label.includes(term));
  }
  const matchesWord = ({ element, words, prefixes }) =>
    element.id === `rule-${term}` || words.some((word) => word.startsWith(term)) || prefixes.some((prefix) => term.startsWith(prefix));
  if (term.length < MIN_CODE_LENGTH || entries.some(matchesWord)) return matchesWord;
  // Codes are often written with or without a one-letter prefix, such as QMRLC and MRLC.
  return ({ labels }) => labels.some((label) => label.startsWith(term.slice(1)) || label.startsWith(term, 1));
}

function parseQuery(text) {
  const matchers = (text.replace(RULE_NUMBER, "").match(/[^\s"]+/g) ?? []).map(buildMatcher);
  const number = text.match(RULE_NUMBER)?.[1];
  return number ? [...matchers, ({ element }) => element.id === `rule-${number}`] : matchers;
}

function filterRules() {
  const matchers = parseQuery(query.value.toLowerCase());
  const isSearching = matchers.length > 0;
  let totalCount = 0;
  for (const section of sections) {
    const unmatched = matchers.filter((matches) => !matches(section));
    let matchCount = 0;
    for (const rule of section.rules) {
      rule.element.hidden = !unmatched.every((matches) => matches(rule));
      if (!rule.element.hidden) matchCount++;
    }
    section.element.hidden = matchCount === 0 && unmatched.length > 0;
    section.element.open = isSearching ? totalCount < MAX_EXPANDED_RULES : section.wasOpen;
    section.counter.textContent = isSearching && matchCount ? ` ${matchCount.toLocaleString("en")} matching` : "";
    totalCount += matchCount;
  }
  document.getElementById("matches").textContent = isSearching ? `Matching rules: ${totalCount.toLocaleString("en")}` : "";
}
query.addEventListener("input", () => {
  filterRules();
  // The search box is sticky, so the first matches may be above the viewport.
  const status = document.getElementById("matches");
  if (status.getBoundingClientRect().top < 0) status.scrollIntoView();
});

// A link's target may be in a collapsed section, or hidden by the search.
function revealTarget(hash) {
  const target = hash && document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    query.value = "";
    filterRules();
  }
  target.closest("details")?.setAttribute("open", "");
  target.scrollIntoView();
}
document.addEventListener("click", (event) => {
  const hash = event.target.closest("a")?.hash;
  if (hash === location.hash) revealTarget(hash); // such a click fires no hashchange
});
addEventListener("hashchange", () => revealTarget(location.hash));
// The browser restores the scroll offset after the load event, for sections that are now collapsed.
addEventListener("pageshow", () => setTimeout(revealTarget, 0, location.hash));

// Browsers do not print collapsed sections.
let collapsed = [];
addEventListener("beforeprint", () => {
  collapsed = [...document.querySelectorAll("details:not([open])")];
  for (const details of collapsed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of collapsed) details.open = false;
});
