"use strict";
const PAPER_WIDTH = 670; // pixels between the margins of A4 and Letter
const all = (selector) => [...document.querySelectorAll(selector)];

const stack = new PlotStack({
  figure: (key) => JSON.parse(document.getElementById(key).querySelector("script").textContent),
  onFinding: (number) => (location.hash = `finding-${number}`),
  onZoom: (span) => all(".zoomed").forEach((note) => (note.hidden = !span)),
});
for (const plot of all(".plot")) stack.add(plot, plot.parentElement.id);
for (const button of all("[data-move]")) button.addEventListener("click", () => stack.move(button.dataset.move));
addEventListener("beforeprint", () => stack.onPaper(PAPER_WIDTH));
addEventListener("afterprint", () => stack.onPaper(null));

// The link is followed first, so that Back returns to the finding.
for (const link of all("a[data-span]")) {
  const span = link.dataset.span.split(" ").map(Number);
  link.addEventListener("click", () => setTimeout(() => stack.show(link.hash.slice(1), span)));
}

// Every list of sensors follows the order of the table that is sorted.
function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of heading.parentElement.children) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const amount = (row) => parseFloat(text(row).replaceAll(",", "")) || 0;
  const compare = (a, b) =>
    heading.cellIndex ? amount(a) - amount(b) : text(a).localeCompare(text(b), undefined, { numeric: true });
  const rows = [...heading.closest("table").tBodies[0].rows].sort((a, b) => sign * compare(a, b));
  const rank = new Map(rows.map((row, place) => [row.dataset.column, place]));
  const sorted = all("[data-column]").sort((a, b) => rank.get(b.dataset.column) - rank.get(a.dataset.column));
  for (const each of sorted) each.parentElement.prepend(each);
}
for (const button of all(".sortable th button")) button.addEventListener("click", () => sortBy(button.parentElement));

const footer = [document.querySelector("h1"), document.querySelector(".particulars dd")].map((each) => each?.textContent);
document.documentElement.style.setProperty("--footer", `"${CSS.escape(footer.filter(Boolean).join(" · "))}"`);

const contents = document.querySelector("nav");
for (const part of contents ? all("main > section, #appendix") : []) {
  const textContent = part.id === "appendix" ? "Appendices" : part.querySelector("h2").textContent;
  contents.append(Object.assign(document.createElement("a"), { href: `#${part.id}`, textContent }));
}
