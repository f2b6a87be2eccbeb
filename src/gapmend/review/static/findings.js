// Step 2, on the left: the ranked findings, settled singly or many at once.

const SHELVES = { open: "To settle", suspect: "Suspect readings", notes: "Notes", settled: "Settled" };
const SEVERITIES = { act: "Act", check: "Check", note: "Note" };
// `key` is the letter of `label` that is underlined.
const ACTIONS = {
  event: { key: "s", label: "Sensor reset or moved", told: "The jump is taken out of the total movement.", means: "The sensor was re-zeroed, knocked or replaced, so the jump is not movement. It is recorded as an event, and taken out of the total movement. The readings stay as they are." },
  confirm: { key: "r", label: "Readings are right", told: "Readings confirmed.", means: "They are real, however odd they look, and are used like any others." },
  exclude: { key: "w", label: "Readings are wrong", told: "Readings excluded.", means: "They stay in the file, flagged as suspect, and no estimate or figure uses them." },
  veto: { key: "l", label: "Leave the gap empty", told: "The gap is left empty.", means: "No gap that touches these times is filled." },
  acknowledge: { key: "a", label: "Acknowledge", told: "Acknowledged.", means: "You have looked into it. No value changes, and the report lists it with your reason." },
};
const PAGE_ROWS = 100;

const list = { shelf: "open", code: "", partOf: null, most: PAGE_ROWS, rows: [], current: null, next: 0, ticked: new Set(), asked: 0 };

async function loadFindings(change = {}) {
  if (["shelf", "code", "partOf"].some((key) => key in change)) {
    Object.assign(list, { code: "", partOf: null, most: PAGE_ROWS, current: null, next: 0 });
    list.ticked.clear();
  }
  Object.assign(list, change);
  const asked = ++list.asked;
  const found = await ask("findings", { shelf: list.shelf, code: list.code, part_of: list.partOf, most: list.most });
  if (asked !== list.asked) return;
  if (list.partOf !== null && !found.rows.length) return loadFindings({ partOf: null });
  if (list.code && !found.rows.length) return loadFindings({ code: "" });
  const staying = new Set(found.rows.map((row) => row.id));
  const above = list.rows.slice(0, currentRow() ? list.rows.indexOf(currentRow()) : list.next);
  Object.assign(list, found, { next: above.filter((row) => staying.has(row.id)).length });
  list.ticked = new Set(list.rows.map((row) => row.id).filter((id) => list.ticked.has(id)));
  // No other finding is chosen unless its plot is shown too. The arrow keys go on from `next`.
  if (!currentRow()) list.current = null;
  showFindings();
}

const currentRow = () => list.rows.find((row) => row.id === list.current);
const nextRow = () => list.rows[Math.min(list.next, list.rows.length - 1)];
const chosenRows = () => (list.ticked.size ? list.rows.filter((row) => list.ticked.has(row.id)) : present([currentRow()]));
const actionsFor = (rows) => Object.keys(ACTIONS).filter((action) => rows.length && rows.every((row) => row.actions.includes(action)));

function showFindings() {
  const hadFocus = find("#findings").contains(document.activeElement);
  putIfNew(find("#shelves"), [site.counts, list.shelf], () => Object.entries(SHELVES).map(([shelf, label]) =>
    Object.assign(button([label, " ", element("b", {}, site.counts[shelf])], () => loadFindings({ shelf })), { ariaPressed: shelf === list.shelf })));
  putIfNew(find("#sort-of"), list.codes, (codes) => codes.length > 1 && [option("", "Every kind"), codes.map((each) => option(each.code, `${each.title} (${each.count})`))]);
  find("#sort-of").value = list.code;
  const hidden = list.total - list.rows.length;
  put(find("#findings"),
    list.partOf !== null && element("li.more", {}, button("← Back to the whole list", () => loadFindings({ partOf: null }))),
    list.rows.map(findingRow),
    hidden > 0 && element("li.more", {}, button(`Show more of the other ${hidden.toLocaleString("en")}`, () => loadFindings({ most: list.most * 4 }))),
    !list.rows.length && element("li.more", {}, emptyShelf()));
  showTicked();
  if (hadFocus) focusCurrent();
}

function emptyShelf() {
  if (!site.channels.length) return "Findings appear here once a file has been filled.";
  if (list.shelf !== "open") return "There are none.";
  const suspects = site.counts.suspect > 0 && element("p", {}, button("Look at the suspect readings", () => loadFindings({ shelf: "suspect" })));
  return [element("p", {}, "Nothing is left to settle."), suspects, element("a.button.main", { href: "#sign" }, "Go on to sign off →")];
}

function findingRow(row) {
  const tick = element("input", { type: "checkbox", checked: list.ticked.has(row.id), ariaLabel: `Tick: ${row.title}, ${row.channel}`, tabIndex: -1 });
  tick.onchange = () => setTicked([row], tick.checked);
  const grade = row.acknowledged ? element("i.grade.settled", {}, "Settled") : element(`i.grade.${row.severity}`, {}, SEVERITIES[row.severity]);
  const isCurrent = row.id === list.current;
  const head = element("button.head", { type: "button", onclick: () => goTo(row), tabIndex: isCurrent || (list.current === null && row === nextRow()) ? 0 : -1 },
    element("span.line", {}, grade, element("b", {}, row.title)),
    element("span.where", {}, row.channel, row.size && element("span.aside", {}, ` · ${row.size}`)), element("span.aside", {}, row.when),
    !isCurrent && row.is_vague && element("span.brief.aside", {}, row.message));
  const more = isCurrent && element("div.more", {}, element("p", {}, row.message), element("div.buttons", {},
    actionButtons([row]),
    row.several && button("One by one", () => loadFindings({ partOf: row.id })),
    row.about_settings && button("Triggers and settings…", () => changeSensor(row.key)),
    row.about_file && element("a.button", { href: "#files" }, "See how the file was read")));
  return element("li", { ariaCurrent: isCurrent }, tick, element("div", {}, head, more));
}

function actionButtons(rows) {
  return actionsFor(rows).map((action) => {
    const { key, label } = ACTIONS[action];
    const at = label.search(new RegExp(`\\b${key}`, "i"));
    return button([label.slice(0, at), element("u", {}, label[at]), label.slice(at + 1)], () => settle(action, rows));
  });
}

function setTicked(rows, on) {
  for (const row of rows) list.ticked[on ? "add" : "delete"](row.id);
  showFindings();
}

function showTicked() {
  const { size } = list.ticked;
  find("#bulk").hidden = !list.rows.length;
  Object.assign(find("#tick-all"), { checked: size > 0 && size === list.rows.length, indeterminate: size > 0 && size < list.rows.length });
  find("#ticked-count").textContent = size ? `${size} ticked` : `Tick all ${list.rows.length}`;
  put(find("#bulk-actions"), size > 0 && actionButtons(chosenRows()));
}

function focusCurrent() {
  const head = find("#findings .head[tabindex='0']");
  head?.focus({ preventScroll: true });
  head?.closest("li").scrollIntoView({ block: "nearest" });
}

async function goTo(row) {
  list.current = row.id;
  showFindings();
  focusCurrent();
  await showOnPlot(row.key, row.span, row.show);
}

function stepThrough(by) {
  const row = currentRow() ? list.rows[list.rows.indexOf(currentRow()) + by] : nextRow();
  if (row) goTo(row);
}

// For a mark that was clicked on a plot.
async function goToId(id) {
  if (!list.rows.some((row) => row.id === id)) {
    const { shelf, place } = await ask("finding", { id });
    await loadFindings({ shelf, most: Math.max(PAGE_ROWS, place + 1) });
  }
  await goTo(list.rows.find((row) => row.id === id));
}

function settle(action, rows) {
  const [dialog, { label, means, told }] = [find("#settle"), ACTIONS[action]];
  const [first] = rows;
  find("form", dialog).reset();
  find("h2", dialog).textContent = label;
  const lines = rows.length > 1 ? [`For all ${rows.length} findings that are ticked.`] : [`${first.title}: ${first.channel}`, first.when, first.message];
  put(find(".what", dialog), lines.map((line) => element("p", {}, line)));
  find(".recurs", dialog).hidden = action !== "event" || !site.dated;
  find(".recurs [value=year]", dialog).textContent = `every ${first.day && rows.every((row) => row.day === first.day) ? first.day : "year on that day"}, all through the record`;
  find(".means", dialog).textContent = means + (first.runs && action !== "acknowledge" ? " This applies to the same times in every run." : "");
  openDialog(dialog, "Save", async ({ reason, every }) => {
    await decide("settle", { action, findings: rows.map((row) => row.id), reason: reason.value, every: valueOf(every) }, told);
    list.ticked.clear();
    showFindings();
    dialog.close();
    focusCurrent();
    // Any other decision changes the plot, which is left in view.
    if (action === "acknowledge" && list.shelf === "open" && nextRow()) goTo(currentRow() ?? nextRow());
  });
}

function listenToFindings() {
  find("#tick-all").onchange = ({ target }) => setTicked(list.rows, target.checked);
  find("#sort-of").onchange = ({ target }) => loadFindings({ code: target.value });
}

function findingKey(key) {
  const action = actionsFor(chosenRows()).find((each) => ACTIONS[each].key === key);
  if (action) return () => settle(action, chosenRows());
  const row = currentRow();
  return { arrowdown: () => stepThrough(1), arrowup: () => stepThrough(-1), x: row && (() => setTicked([row], !list.ticked.has(row.id))) }[key];
}
