// Keep the page in step with the server, which holds everything: a reload or a second tab is the same.

const BUSY_MS = 200;
const IDLE_MS = 1000;
const STEPS = ["files", "review", "decisions", "sign"];
const STANDINGS = {
  provisional: "Estimates are provisional",
  outdated: "The plots are from before the last change",
};
const WHY_PROVISIONAL = "gapmend is fitting its methods again, to take in your last decision. The files wait for that.";
const STEP_WORDS = { Rehearsing: "trying methods", Fitting: "fitting the best" };

let caughtUp = Promise.resolve();
let isBusy = false;

function catchUp() {
  caughtUp = caughtUp.then(showNews).catch((error) => {
    const isGone = error instanceof TypeError;
    const advice = site?.folder ? ` Every decision is saved. To go on, run: ${site.reopen}` : "";
    put(find("#trouble"), isGone ? `gapmend review has stopped.${advice}` : error.message);
    if (site) site.version = null;
  });
  return caughtUp;
}

async function showNews() {
  const status = await ask("status");
  isBusy = status.jobs.length > 0;
  if (status.version !== site?.version) {
    const before = site;
    site = await ask("site");
    await showSite(before);
  }
  showJobs(status.jobs);
}

async function showSite(before) {
  find("#site-name").textContent = site.name;
  document.title = `${site.name || "gapmend"} · review`;
  put(find("#open-count"), site.counts.open || "");
  put(find("#trouble"), site.errors.length > 0 && [
    element("span", {}, site.errors.map((text) => element("p", {}, text))),
    site.can_retry && button("Fill again", () => send("retry")),
    site.can_dismiss && button("Close", () => send("dismiss")),
  ]);
  showFiles();
  showDecisions();
  showSigning();
  if (!before) showStep();
  await Promise.all([loadFindings(), showPlots(before)]);
  document.body.dataset.standing = site.standing;
}

function showJobs(jobs) {
  putIfNew(find("#jobs"), [jobs.map((job) => job.name), site.standing], ([names, standing]) => [
    STANDINGS[standing] && element("i.grade.check", { title: WHY_PROVISIONAL }, STANDINGS[standing]),
    names.map((name) => element("span.job", {}, element("span"), element("progress"), button("Cancel", () => send("cancel", { name })))),
  ]);
  findAll(".job").forEach((box, k) => {
    const { doing, step, share } = jobs[k];
    find("span", box).textContent = step && step !== doing ? `${doing}: ${STEP_WORDS[step] ?? step.toLowerCase()}` : doing;
    if (share === null) find("progress", box).removeAttribute("value");
    else find("progress", box).value = share;
  });
}

function showStep() {
  const step = STEPS.find((each) => location.hash === `#${each}`) ?? "files";
  for (const each of STEPS) {
    find(`#step-${each}`).hidden = each !== step;
    find(`[data-step=${each}]`).ariaCurrent = each === step ? "step" : null;
  }
}

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]") || find("#step-review").hidden) return;
  const key = event.key.toLowerCase();
  const act = key === "u" ? undoLatest : findingKey(key) || plotKey(key);
  if (!act) return;
  event.preventDefault();
  // A key that is held down must not take back one decision after another.
  if (!(event.repeat && act === undoLatest)) act();
}

async function keepUp() {
  await catchUp();
  // Work may start at any moment of an idle wait.
  for (let waited = 0; waited < (isBusy ? BUSY_MS : IDLE_MS); waited += BUSY_MS) await new Promise((wake) => setTimeout(wake, BUSY_MS));
  keepUp();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});
addEventListener("hashchange", showStep);
addEventListener("keydown", onKey);
makeStack();
listenForFiles();
listenToFindings();
listenToSigning();
keepUp();
