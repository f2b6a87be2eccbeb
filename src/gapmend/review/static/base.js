// What every part of the page uses. Text from a file only ever becomes a text node.
"use strict";

const TOKEN = new URLSearchParams(location.search).get("token");
const find = (selector, within = document) => within.querySelector(selector);
const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

let site = null; // as the server last told it

function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = Object.assign(document.createElement(name), properties);
  made.classList.add(...classes);
  made.append(...present(children));
  return made;
}

const button = (label, onclick, look = "") => element(`button${look}`, { type: "button", onclick }, label);
const option = (value, label) => element("option", { value }, label);

// An element with nothing to say is hidden.
function put(target, ...children) {
  target.replaceChildren(...present(children));
  target.hidden = !target.childNodes.length;
}

// Draw only what has changed, so that what is being typed or has the focus is left alone.
function putIfNew(target, facts, draw) {
  if (same(target.facts, facts)) return;
  target.facts = facts;
  put(target, draw(facts));
}

function address(route, query = {}) {
  const given = Object.entries({ ...query, token: TOKEN }).filter(([, value]) => value != null);
  return `${route}?${new URLSearchParams(given)}`;
}

async function ask(route, query, request) {
  const response = await fetch(address(route, query), request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function send(route, body = {}) {
  find("#waiting").hidden = false;
  try {
    return await ask(route, {}, { method: "POST", body: JSON.stringify(body) });
  } finally {
    await catchUp();
    find("#waiting").hidden = true;
  }
}

function toast(text, ...more) {
  const box = find("#toast");
  put(box, element("span", {}, text), more, Object.assign(button("×", () => put(box)), { ariaLabel: "Close" }));
  clearTimeout(box.timer);
  box.timer = setTimeout(() => box.matches(":hover, :focus-within") || put(box), 10000);
}

function complain(error) {
  if (error.name !== "AbortError") toast(error.message);
}

// Write a decision, and offer to take it back.
async function decide(route, body, told) {
  const { ids, also } = await send(route, body);
  const more = also ? ` That also covers ${counted(also, "other finding")} of the same kind and time: see Settled.` : "";
  if (ids.length) toast(told + more, button("Undo", () => undo(ids)));
}

async function undo(ids) {
  await send("undo", { ids });
  toast("Undone.");
}

// The dialog stays open, with the reason, if `submit` fails.
function openDialog(dialog, verb, submit) {
  const form = find("form", dialog);
  const trouble = element("p.banner.bad", { hidden: true, role: "alert" });
  const go = element("button.main", {}, verb);
  find("footer", form)?.remove();
  form.append(element("footer", {}, trouble, go, button("Cancel", () => dialog.close())));
  form.onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    try {
      await submit(form.elements);
      dialog.close();
    } catch (error) {
      put(trouble, error.message);
    }
    go.disabled = false;
  };
  dialog.showModal();
}

// A field's value as the site file has it, or null if it is empty.
function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (!field.value.trim()) return null;
  if (field.type === "number") return Number(field.value);
  if (field.type === "textarea" && field.name !== "notes") return field.value.split("\n").filter((line) => line.trim());
  return field.name === "fill" ? field.value === "true" : field.value;
}

const settingsIn = (form) => findAll("[name]:not([name=reason])", form);

function fillIn(form, values) {
  for (const field of settingsIn(form).filter((each) => each !== document.activeElement)) {
    const value = values[field.name];
    if (field.type === "checkbox") field.checked = Boolean(value);
    else field.value = [value ?? ""].flat().join("\n");
    field.given = valueOf(field);
  }
}

function changesIn(form) {
  const changed = settingsIn(form).filter((field) => !same(valueOf(field), field.given));
  return Object.fromEntries(changed.map((field) => [field.name, valueOf(field)]));
}
