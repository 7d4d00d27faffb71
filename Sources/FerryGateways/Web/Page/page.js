// The functions that all of the page's scripts share, and the page's entry point. This script runs last.
/* global keepVisiting, offerUploads, restoreTexts, showShare */
/* exported addControl, addRow, counted, setDetail, formatSize */
"use strict";

// The path of the page's URL, which is its secret token. The paths of its requests start with it.
const base = "/" + location.pathname.split("/")[1];
// How long a request may make no progress before it counts as failed.
const stallMilliseconds = 15000;
// How long the computer may take to flush a file and respond, once the whole body has been sent.
const flushMilliseconds = 120000;
const element = id => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
const sleep = milliseconds => new Promise(done => setTimeout(done, milliseconds));
// The name of the computer that serves the page.
let device = "";

function formatSize(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let unit = 0;
  while (bytes >= 999.5 && unit < units.length - 1) {
    bytes /= 1000;
    unit++;
  }
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)}\u00a0${units[unit]}`;
}

// Sends a request, and resolves with the fields of the JSON response and its `status`. The status is 0 if the
// connection failed or made no progress for `timeout` milliseconds. A `timeout` of 0 means no limit. The
// request is stored in `owner.request`, so that the caller can cancel it.
function call(owner, method, path,
  { url = base, body, headers = {}, timeout = stallMilliseconds, onProgress } = {}) {
  return new Promise(done => {
    const request = new XMLHttpRequest();
    owner.request = request;
    let timer;
    const restartTimer = delay => {
      clearTimeout(timer);
      if (delay) timer = setTimeout(() => request.abort(), delay);
    };
    request.open(method, url + path);
    request.responseType = "json";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (onProgress) request.upload.onprogress = event => {
      restartTimer(event.loaded < event.total ? timeout : flushMilliseconds);
      onProgress(event.loaded);
    };
    request.onloadend = () => {
      clearTimeout(timer);
      done({ ...request.response, status: request.status });
    };
    restartTimer(timeout);
    request.send(body);
  });
}

function addRow(name, list = element("list")) {
  const row = element("row").content.firstElementChild.cloneNode(true);
  row.querySelector(".name").textContent = name;
  list.append(row);
  return row;
}

function setDetail(row, text) { row.querySelector(".detail").textContent = text; }

// Appends a control to `parent`: an anchor if `properties` has an `href`, and otherwise a button. `label` is
// its name for screen readers.
function addControl(parent, text, label, properties) {
  const control = document.createElement(properties.href ? "a" : "button");
  Object.assign(control, { textContent: text, className: "button" }, properties);
  control.setAttribute("aria-label", label);
  parent.append(control);
  return control;
}

function setTitle(verb, name) {
  element("verb").textContent = verb;
  element("device").textContent = name;
  document.title = `${verb} ${name} · Ferry`;
}

// Sets the status line under the title. An unchanged text is not set again, so that a screen reader does not
// repeat it.
function setPresence(state, text) {
  element("presence").className = state;
  if (element("presence").textContent !== text) element("presence").textContent = text;
}

function showInvalidURL() {
  setTitle("This URL no longer works", "");
  setPresence("", "Scan the code on the computer again, or ask for a new URL.");
  element("outgoing").hidden = true;
}

// Shows a share's list if the URL has items. Otherwise offers uploads, and keeps a visit open.
async function start() {
  let info;
  while (!(info = await call({}, "GET", "/info")).status) {
    setPresence("lost", "Cannot reach the computer. Trying again…");
    await sleep(2000);
  }
  setPresence("", "");
  if (info.status !== 200) return showInvalidURL();
  device = info.name;
  setTitle(info.items ? "Shared by" : "", device);
  if (info.items) return showShare(info.items);
  offerUploads();
  restoreTexts();
  await keepVisiting();
  showInvalidURL();
}

start();
