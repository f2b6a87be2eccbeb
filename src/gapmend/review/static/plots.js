// Step 2, on the right: the channels on one time axis, and what can be said of a stretch or a sensor.

const TRIAL = { label: "Test the fill: hide these readings", means: "See them filled by a method that never saw them. Nothing is saved." };
const MOVE_KEYS = { "+": "in", "=": "in", "-": "out", arrowleft: "earlier", arrowright: "later", 0: "all" };
const DAY_MS = 86400000;
const LEAST_STEPS = 60; // that are shown around a finding

const panels = new Map(); // by key
let pinned = null; // the keys of a channel and its drivers, while only those are shown
let marking = false;
let stack;

const channelOf = (key) => site.channels.find((channel) => channel.key === key);

function makeStack() {
  stack = new PlotStack({
    windowed: true,
    figure: (key, span, signal) => ask("figure", { channel: key, show: find("#show").value, start: span?.[0], end: span?.[1] }, { signal }),
    onFinding: goToId,
    onSelect: (key, span) => markStretch(key, span),
    onPoint: (key, x) => marking && markStretch(key, [x, x]),
    onDrawn: (key, figure) => find(".note", panels.get(key)).replaceChildren(element("b", {}, figure.change), " ", figure.note),
    onZoom: showWindow,
    onError: complain,
  });
  for (const each of findAll("[data-move]")) each.onclick = () => stack.move(each.dataset.move);
  find("#drag-zoom").onclick = () => setMarking(false);
  find("#drag-mark").onclick = () => setMarking(true);
  find("#window").onsubmit = (event) => event.preventDefault();
  find("#window").onchange = zoomToTyped;
  find("#show").onchange = () => stack.refresh();
  find("#channel-filter").oninput = () => pin(null);
}

// Dates are typed in the reader's own way, or picked, unless the readings come too fast for that.
function timeType(step) {
  if (!site.dated) return "number";
  return step > DAY_MS / 1.1 ? "date" : step > 500 ? "datetime-local" : "text";
}

function windowText(place, type) {
  if (type === "number") return Number(place.toPrecision(9));
  return new Date(place).toISOString().slice(0, { date: 10, "datetime-local": 16, text: 23 }[type]);
}

function showWindow(span) {
  const type = timeType(Math.min(...site.channels.map((each) => each.step)));
  findAll("#window input").forEach((field, k) => {
    if (field !== document.activeElement) Object.assign(field, { type, value: windowText((span ?? site.extent)[k], type) });
  });
}

function zoomToTyped() {
  const [start, end] = findAll("#window input").map((field) => (field.type === "text" ? Date.parse(`${field.value}Z`) : field.valueAsNumber));
  // A year is typed digit by digit.
  if (start < end && start > 2 * site.extent[0] - site.extent[1]) stack.zoom([start, end]);
}

function setMarking(on) {
  marking = on;
  find("#drag-zoom").ariaPressed = !on;
  find("#drag-mark").ariaPressed = on;
  stack.selecting(on);
}

async function showPlots(before) {
  const shape = (told) => [told?.channels.map((channel) => channel.key), told?.extent];
  find("#axis-note").textContent = site.axis_note;
  if (!same(shape(before), shape(site))) {
    stack.clear();
    panels.clear();
    put(find("#plots"), site.channels.map(panel));
    pin(null);
    if (site.channels.length) showWindow(null);
  }
  for (const channel of site.channels) find(".about", panels.get(channel.key)).textContent = channel.about;
  showNotice();
  showTrial();
  if (before && !same([before.drawing, before.trial], [site.drawing, site.trial])) await stack.refresh();
  const hidden = site.trial;
  if (before && hidden && !same(before.trial, hidden)) await showOnPlot(hidden.key, hidden.span);
}

function panel({ key, name, helps }) {
  const plot = element("div.plot");
  stack.add(plot, key);
  const made = element("section.panel", { ariaLabel: name },
    element("div.title", {}, element("h3", {}, name), element("span.about.aside"),
      !helps && site.channels.length > 1 && button("With its drivers", async () => pin(await ask("drivers", { channel: key }))),
      !helps && button("Test the fill…", () => markStretch(key, null, "trial")),
      button("Decide on a stretch…", () => markStretch(key, null)),
      button("Triggers and settings…", () => changeSensor(key))),
    plot, element("p.note.aside"));
  panels.set(key, made);
  return made;
}

function pin(keys) {
  pinned = keys;
  const words = find("#channel-filter").value.trim().toLowerCase();
  for (const { key, name } of site.channels) {
    Object.assign(panels.get(key), { hidden: keys ? !keys.includes(key) : !name.toLowerCase().includes(words) });
    panels.get(key).style.order = keys?.indexOf(key) ?? "";
  }
  if (keys) find("#plots").scrollTop = 0;
  showNotice();
}

function showNotice() {
  const alone = pinned?.length === 1 ? "No other channel moves with this one. " : "Showing one channel over those that move with it. ";
  put(find("#plot-notice"), pinned && [alone, button("Show all channels", () => pin(null))]);
}

async function showOnPlot(key, span, series = "value") {
  find("#show").value = series;
  if (panels.get(key).hidden) {
    find("#channel-filter").value = "";
    pin(null);
  }
  await stack.show(key, span, LEAST_STEPS * channelOf(key).step);
}

function showTrial() {
  putIfNew(find("#trial"), site.trial, (trial) => trial && [
    element("span", {}, trial.lines.map((line) => element("p", {}, line))),
    button("Try another method…", () => markStretch(trial.key, trial.span, "trial")),
    button("Close", () => send("close_trial")),
  ]);
}

// The other channels that a dialog can apply to. Gives a function that lists those ticked.
function chooseOthers(dialog, channel, offered) {
  const box = find(".others", dialog);
  const ticks = offered.filter((each) => each !== channel).map((each) => element("input", { type: "checkbox", value: each.key, title: each.name }));
  const all = element("input", { type: "checkbox", onchange: () => ticks.forEach((tick) => (tick.checked = all.checked)) });
  const chosen = () => ticks.filter((tick) => tick.checked).map((tick) => tick.value);
  put(find("div", box), element("label.tick", {}, all, element("b", {}, "All of them")), ticks.map((tick) => element("label.tick", {}, tick, tick.title)));
  box.onchange = () => (find("summary", box).textContent = chosen().length ? `Also for ${counted(chosen().length, "other channel")}` : "Also for other channels");
  box.onchange();
  Object.assign(box, { open: false, hidden: !ticks.length });
  return () => [channel.key, ...chosen()];
}

// Without a `span`, it offers the times in view or, for a test, some readings among them.
async function markStretch(key, span, preferred) {
  const [dialog, channel] = [find("#stretch"), channelOf(key)];
  const form = find("form", dialog);
  const [start, end] = span ?? stack.span ?? [];
  const times = await ask("stretch", { channel: key, start, end, suggest: !span && preferred === "trial" });
  const offered = channel.helps ? { exclude: ACTIONS.exclude, confirm: ACTIONS.confirm } : { ...ACTIONS, trial: TRIAL };
  form.reset();
  find("h2", dialog).textContent = channel.name;
  put(find(".actions", dialog), element("legend", {}, "What about this stretch?"), Object.entries(offered).map(([value, { label, means }]) =>
    element("label.tick", {}, element("input", { type: "radio", name: "action", value, required: true, checked: value === preferred }), element("span", {}, label, element("small", {}, means)))));
  const neighbours = site.channels.filter((each) => each.file === channel.file);
  put(form.elements.continues, option("", "no other"), neighbours.filter((each) => each !== channel).map((each) => option(each.name, each.name)));
  putIfNew(form.elements.method, site.methods, (methods) => methods.map((each) => option(...each)));
  form.elements.until.type = timeType(DAY_MS);
  for (const name of ["start", "end"]) setTime(form.elements[name], timeType(channel.step), start !== undefined || preferred ? times[name] : "");
  find(".tip", form).hidden = Boolean(span);
  const channels = chooseOthers(dialog, channel, neighbours);
  openDialog(dialog, "Save", (fields) => submitStretch(fields, channels(), times));
  form.onchange = () => {
    const action = form.elements.action.value;
    for (const part of findAll("[data-for]", form)) {
      part.hidden = !part.dataset.for.split(" ").includes(action || "exclude") || (part.matches(".runs") && !channel.runs);
      for (const field of findAll("input, select", part)) field.disabled = part.hidden;
    }
    form.elements.end.required = action === "trial";
    find("footer .main", form).textContent = action === "trial" ? "Hide and fill" : "Save";
  };
  form.onchange();
  if (preferred) form.elements.method.focus();
}

// Unless it is changed, the field stands for the row's exact time, with its offset.
function setTime(field, type, exact) {
  const shown = { date: exact.slice(0, 10), "datetime-local": exact.replace(" ", "T").match(/^[^T]*T[\d:]*/)?.[0] }[type];
  Object.assign(field, { type, value: shown ?? exact, exact });
  field.shown = field.value;
}

function submitStretch(fields, channels, times) {
  const stated = (field) => (field.value === field.shown ? field.exact : field.value.trim());
  const given = (...names) => Object.fromEntries(names.map((name) => [name, stated(fields[name])]).filter(([, value]) => value));
  const action = fields.action.value;
  if (action === "trial") return send("trial", { channels, run: times.run, ...given("start", "end", "method") });
  const keys = action === "event" ? given("start", "offset", "every", "until", "continues") : given("start", "end");
  return decide("rule", { action, channels, reason: fields.reason.value, ...keys }, ACTIONS[action].told);
}

function triggerRow(trigger) {
  const row = find("#trigger-row").content.firstElementChild.cloneNode(true);
  const field = (key) => find(`[data-key=${key}]`, row);
  const stated = typeof trigger === "number" ? { level: trigger } : trigger;
  const side = ["below", "level"].find((each) => each in stated) ?? "above";
  for (const [key, value] of Object.entries({ ...stated, side, level: stated[side] })) if (field(key) && value != null) field(key).value = value;
  row.onchange = () => (field("over").hidden = field("over").disabled = field("on").value !== "rate");
  row.onchange();
  find("button", row).onclick = () => row.remove();
  row.stated = () => {
    const [name, on, over] = ["name", "on", "over"].map((key) => field(key).value.trim());
    const level = { [field("side").value]: Number(field("level").value) };
    return { ...(name && { name }), ...level, ...(on !== "value" && { on }), ...(on === "rate" && { over }) };
  };
  return row;
}

function changeSensor(key) {
  const [dialog, channel] = [find("#sensor"), channelOf(key)];
  const rows = find(".triggers", dialog);
  const triggers = () => [...rows.children].map((row) => row.stated());
  find("form", dialog).reset();
  find("h2", dialog).textContent = channel.name;
  const [unset, ...kinds] = find("[name=kind]", dialog).options;
  unset.textContent = "kind" in channel.settings ? "Let gapmend judge" : `As gapmend judges: ${kinds.find((each) => each.value === channel.kind).text.toLowerCase()}`;
  find("[name=unit]", dialog).placeholder = channel.unit;
  for (const name of ["installed", "removed"]) find(`[name=${name}]`, dialog).type = timeType(DAY_MS);
  fillIn(dialog, channel.settings);
  rows.replaceChildren(...[channel.settings.triggers ?? []].flat().map(triggerRow));
  find(".add", dialog).onclick = () => find("input", rows.appendChild(triggerRow({}))).focus();
  const [before, channels] = [triggers(), chooseOthers(dialog, channel, site.channels)];
  openDialog(dialog, "Save", ({ reason }) => {
    const keys = { ...changesIn(dialog), ...(!same(before, triggers()) && { triggers: triggers() }) };
    if (!Object.keys(keys).length) throw new Error("Nothing has been changed yet.");
    return decide("sensor", { channels: channels(), keys, reason: reason.value }, "The settings are saved.");
  });
}

const plotKey = (key) => MOVE_KEYS[key] && (() => stack.move(MOVE_KEYS[key]));
