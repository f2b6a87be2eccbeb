// Step 1: dropping files, how each was read, and the questions that reading leaves.

const ROLES = { fill: "Fill it, and report on it", helps: "It only helps to fill the others", "leave out": "Leave it out" };

function showFiles() {
  find("#drop-title").textContent = site.files.length ? "Drop more of this site's files here" : "Drop your logger's files here";
  find("#upload-limit").textContent = `${site.upload_limit / 1e6} MB`;
  put(find("#kept"), site.folder
    ? ["Dropped files and your decisions are kept in ", element("code", {}, site.folder), ". To come back to them, run ", element("code", {}, site.reopen)]
    : ["They stay on this computer. A copy is kept, with your decisions, in ", element("code", {}, site.home)]);
  put(find("#files-count"), site.files.filter((file) => file.error || file.questions.length).length || "");
  find("#another").hidden = !site.folder;
  find("#go-on").hidden = !site.channels.length;
  putIfNew(find("#file-cards"), site.files, (files) => files.map(fileCard));
  putIfNew(find("#earlier"), site.earlier, (names) => names.length > 0 && [
    element("h2", {}, "Or go on with earlier work"),
    element("div.buttons", {}, names.map((name) => button(name, () => send("reopen", { name })))),
  ]);
}

function fileCard(file) {
  const role = element("select", { ariaLabel: `What to do with ${file.name}` }, Object.entries(ROLES).map((each) => option(...each)));
  role.value = file.role;
  role.onchange = () => setRole(file, role.value);
  const offersRole = file.role !== "fill" || (site.files.length > 1 && !file.error);
  const facts = file.facts.map(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return element("article.card", {},
    element("div.title", {}, element("h2", {}, file.name), offersRole && role,
      file.error && !offersRole && button(ROLES["leave out"], () => setRole(file, "leave out")),
      file.role !== "leave out" && button("Change how it is read…", () => changeReading(file))),
    file.outline && element("p", {}, file.outline),
    file.error && element("p.banner.bad", {}, file.error),
    file.questions.map((question) => questionBox(file, question)),
    file.warnings.map((text) => element("p.banner", {}, text)),
    facts.length > 0 && element("dl", {}, facts),
    file.sample && element("div.scroll", {}, table(file.sample)));
}

const setRole = (file, role) => decide("role", { file: file.name, role }, `${file.name}: ${ROLES[role].toLowerCase()}.`);

function table([heads, ...rows]) {
  const line = (cells, tag) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, element("thead", {}, line(heads, "th")), element("tbody", {}, rows.map((row) => line(row, "td"))));
}

function questionBox(file, { text, answers }) {
  const answer = (label, option, value) => {
    const adds = ["missing", "carry"].includes(option); // to those that are there
    const keys = { [option]: adds ? [file.reading[option] ?? [], value].flat() : value };
    return decide("reading", { file: file.name, keys, reason: `${text} ${label}` }, `${file.name} is read again.`);
  };
  const choices = answers.map(({ label, option, value }) => {
    if (option === "role") return button(label, () => setRole(file, value));
    if (value !== null) return button(label, () => answer(label, option, value), ".main");
    const field = element("input", { required: true, name: option, ...(option === "rate" && { type: "number", step: "any" }) });
    if (option === "timezone") field.setAttribute("list", "zones");
    const onsubmit = (event) => {
      event.preventDefault();
      answer(`${label}: ${field.value}`, option, valueOf(field));
    };
    return element("form", { onsubmit }, element("label", {}, `${label}: `, field), element("button", {}, "Use it"));
  });
  return element("div.question", {}, element("p", {}, text), element("div.buttons", {}, choices));
}

function changeReading(file) {
  const dialog = find("#reading");
  find("h2", dialog).textContent = `How to read ${file.name}`;
  put(find("[name=time_unit]", dialog), option("", ""), Object.entries(site.time_units).map((each) => option(...each)));
  fillIn(dialog, file.reading);
  const reason = "Set on the review page";
  openDialog(dialog, "Read it again", () => decide("reading", { file: file.name, keys: changesIn(dialog), reason }, `${file.name} is read again.`));
}

async function upload(files) {
  location.hash = "files";
  const refusals = [];
  for (const file of files) {
    toast(`Copying ${file.name}…`);
    try {
      if (file.size > site.upload_limit) throw new Error(`${file.name} is over the limit of ${site.upload_limit / 1e6} MB. Start gapmend review with its name instead.`);
      await ask("upload", { name: file.name }, { method: "PUT", body: file });
    } catch (error) {
      refusals.push(error instanceof TypeError ? `${file.name} could not be copied. If it is a folder, drop the files in it.` : error.message);
    }
  }
  if (refusals.length) toast(refusals.join(" "));
  else put(find("#toast"));
  await catchUp();
}

function listenForFiles() {
  const chosen = find("#chosen");
  find("#another button").onclick = () => send("start_again");
  find("#choose").onclick = () => chosen.click();
  chosen.onchange = () => upload([...chosen.files]).then(() => (chosen.value = ""));
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", name === "dragover");
      if (name === "drop") upload([...event.dataTransfer.files]);
    });
  }
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  find("#zones").append(...zones.map((zone) => option(zone)));
}
