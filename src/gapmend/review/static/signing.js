// Steps 3 and 4: the decisions taken, and what is handed over.

function showDecisions() {
  find("#site-file").textContent = site.site_file;
  put(find("#decisions-count"), site.decisions.length || "");
  putIfNew(find("#reasons"), [...new Set(site.decisions.filter((each) => each.typed).map((each) => each.reason))], (reasons) => reasons.map((reason) => option(reason)));
  putIfNew(find("#decision-list"), site.decisions, (decisions) => {
    if (!decisions.length) return element("p", {}, "There are none yet. Settle a finding, or mark a stretch of a plot, under Review.");
    const rows = decisions.map((each) => [
      each.decided ? localTime(new Date(each.decided)) : "by hand",
      each.title, each.lines.map((line) => element("div", {}, line.replace(/ 00:00(?![:\d])/g, ""))), each.reason, button("Undo", () => undo(each.ids)),
    ]);
    return element("div.scroll.words", {}, table([["When", "Decision", "About", "Reason", ""], ...rows]));
  });
}

const localTime = (time) => new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16).replace("T", " ");

function undoLatest() {
  const [latest] = site.decisions;
  if (latest?.decided) send("undo", { ids: latest.ids }).then(() => toast(`Undone: ${latest.title}, “${latest.reason}”.`));
}

function showSigning() {
  const { open } = site.counts;
  const verdict = find("#verdict");
  verdict.classList.toggle("good", !open && site.channels.length > 0 && site.standing === "final");
  if (!site.channels.length) put(verdict, "No file has been filled yet. ", element("a", { href: "#files" }, "Go to the files"));
  else if (site.standing !== "final") put(verdict, "The fill is not yet up to date with your last change, and may still bring new findings.");
  else if (open) put(verdict, element("span", {}, `${counted(open, "finding")} still to settle. You can write the report now, and it will show ${open > 1 ? "them" : "it"} as open. `, element("a", { href: "#review" }, "Go to the findings")));
  else put(verdict, "Every finding is settled.");
  const unused = site.files.filter((file) => !file.is_used && file.role !== "leave out" && (file.error || file.questions.length));
  put(find("#unused"), unused.length > 0 && element("span", {}, `Not included, as they could not be read or have a question open: ${unused.map((file) => file.name).join(", ")}. `, element("a", { href: "#files" }, "Go to the files")));
  if (!unsent) showChoices();
  find("#save").disabled = !site.channels.length;
  find("#command").textContent = site.command;
  putIfNew(find("#outputs"), [site.outputs, site.outdated], ([outputs, outdated]) => [
    outdated && element("p.banner", {}, "Something has changed since the files were written. Write them again."),
    outputs.length > 0 && [outputList(outputs), element("p.aside", {}, "They are in ", element("code", {}, site.folder), ". To sign, open the report and print it, on paper or to PDF.")],
  ]);
}

function showChoices() {
  fillIn(find("#heading"), site.report);
  fillIn(find("#options"), site.options);
  find("[name=period]").placeholder = site.usual_period;
  for (const tick of findAll("#figures [type=checkbox]")) tick.checked = site.options.figures.includes(tick.value);
}

function outputList(outputs) {
  const small = ({ name, what }) => [" · ", element("a", { href: address("output", { name }), download: name }, what)];
  return element("ul.outputs", {}, outputs.map(({ name, what, is_report, beside = [] }) => element("li", {},
    element("span", {}, element("b", {}, what), element("small", {}, name, beside.map(small))),
    is_report && element("a.button.main", { href: address("report", { name }), target: "_blank", rel: "noopener" }, "Open the report"),
    element("a.button", { href: address("output", { name }), download: name, ariaLabel: `Download ${name}` }, "Download"))));
}

let typed = Promise.resolve(); // what is typed is saved in order, and before the files are written
let unsent = 0;

function saveOnChange(form, route) {
  form.onsubmit = (event) => event.preventDefault();
  form.onchange = ({ target }) => {
    const keys = target.name ? { [target.name]: valueOf(target) } : { figures: findAll("#figures :checked").map((tick) => tick.value) };
    unsent += 1;
    typed = typed.then(() => send(route, { keys })).catch(complain).then(() => --unsent || showChoices());
  };
}

async function save() {
  await typed;
  const { replaces } = await send("save");
  if (!replaces.length) return;
  const dialog = find("#replace");
  put(find("ul", dialog), replaces.map((name) => element("li", {}, name)));
  openDialog(dialog, "Replace them", () => send("save", { overwrite: true }));
}

function listenToSigning() {
  saveOnChange(find("#heading"), "heading");
  saveOnChange(find("#options"), "options");
  find("#save").onclick = save;
}
