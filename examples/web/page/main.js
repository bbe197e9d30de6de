// The page's controls. All text is set as text, never as HTML: it may come from a model or a file.

import init, { Gpu } from "./wgquant_web.js";

const byId = (id) => document.getElementById(id);
let gpu;
let chat;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function show(id, text, state = "") {
  byId(id).textContent = text;
  byId(id).dataset.state = state;
}

function setBusy(busy) {
  for (const control of document.querySelectorAll(".job")) {
    control.disabled = busy || (control.matches(".with-model") && !chat);
  }
}

// Runs one job at a time, and shows what it returns or throws in the element `status`.
async function job(status, work) {
  setBusy(true);
  show(status, "Working…", "running");
  try {
    show(status, await work((text) => show(status, text, "running")), "passed");
  } catch (error) {
    show(status, error.message, "failed");
  }
  setBusy(false);
}

async function check() {
  const list = byId("check-items");
  list.replaceChildren();
  const rows = new Map();
  const failures = [];
  const passed = await gpu.check(({ operation, name, passed, detail }) => {
    if (!rows.has(operation)) {
      add(list, "dt", { textContent: operation });
      rows.set(operation, add(list, "dd"));
    }
    const item = add(rows.get(operation), "span", { textContent: name, title: detail });
    item.dataset.state = passed ? "passed" : "failed";
    if (!passed) failures.push(`${operation} ${name} failed: ${detail}`);
  });
  if (!passed) throw new Error(failures.join("\n"));
  return `All ${list.querySelectorAll("span").length} checks passed.`;
}

async function compile(progress) {
  const failures = [];
  let count = 0;
  await gpu.compileKernels(({ name, total, error }) => {
    progress(`Compiling kernel ${++count} of ${total}…`);
    if (error) failures.push(`${name}: ${error}`);
  });
  if (failures.length) throw new Error(failures.join("\n"));
  return `All ${count} kernels compiled.`;
}

async function bench() {
  byId("charts").replaceChildren();
  const figures = new Map();
  await gpu.bench(({ chart, format, micros, gbPerS }) => {
    if (!figures.has(chart)) {
      figures.set(chart, add(byId("charts"), "figure"));
      add(figures.get(chart), "figcaption", { textContent: chart });
    }
    const figure = figures.get(chart);
    const longest = Math.max(micros, Number(figure.style.getPropertyValue("--longest")));
    figure.style.setProperty("--longest", longest);
    add(figure, "span", { textContent: format });
    add(figure, "span", { className: "bar" }).style.setProperty("--micros", micros);
    const round = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
    add(figure, "span", { className: "value", textContent: `${round(micros)} µs, ${round(gbPerS)} GB/s` });
  });
  return "Each output matched the CPU's. Time for one call: shorter is faster.";
}

function clearTurns() {
  byId("turns").replaceChildren();
  show("chat-status", "");
}

async function load(progress) {
  chat?.free();
  chat = undefined;
  clearTurns();
  const loaded = (share) => progress(share < 1 ? `Loading: ${Math.floor(100 * share)}%` : "Compiling…");
  chat = await gpu.load([...byId("model").files], byId("cache").value, loaded);
  return chat.describe();
}

async function ask() {
  const [turns, question, stop] = ["turns", "question", "stop"].map(byId);
  const asked = add(turns, "li", { className: "user", textContent: question.value });
  const answer = add(turns, "li", { className: "model" });
  const write = (piece) => {
    answer.append(piece);
    turns.scrollTop = turns.scrollHeight;
    return !stop.disabled;
  };
  question.value = "";
  stop.disabled = false;
  try {
    const reply = await chat.ask(asked.textContent, byId("greedy").checked, byId("limit").valueAsNumber, write);
    answer.dataset.tokens = reply.tokens;
    return reply.full ? `The context is full: start a new chat.\n${reply.speed}` : reply.speed;
  } catch (error) {
    question.value ||= asked.textContent;
    asked.remove();
    answer.remove();
    throw error;
  } finally {
    stop.disabled = true;
  }
}

async function start() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) {
    throw new Error(
      "This browser offers no WebGPU adapter, and the demo needs one. Use a current Chrome, Edge, " +
        "Firefox or Safari with hardware acceleration on, and open the page on localhost or over HTTPS.",
    );
  }
  await init();
  gpu = await Gpu.open();
  const { vendor, architecture, description } = adapter.info;
  const name = description || `${vendor} ${architecture}`.trim() || "hidden by the browser";
  for (const [term, value] of [["Name", name], ...gpu.describe()]) {
    add(byId("adapter"), "dt", { textContent: term });
    add(byId("adapter"), "dd", { textContent: value });
  }
  document.querySelector("main").hidden = false;
  return "";
}

byId("check").onclick = () => job("check-status", check);
byId("compile").onclick = () => job("compile-status", compile);
byId("bench").onclick = () => job("bench-status", bench);
byId("model").onchange = byId("cache").onchange = () => {
  if (byId("model").files.length) job("model-status", load);
};
byId("ask").onsubmit = (event) => {
  event.preventDefault();
  job("chat-status", ask);
};
byId("stop").onclick = () => (byId("stop").disabled = true);
byId("restart").onclick = () => {
  chat.restart();
  clearTurns();
};
job("status", start);
