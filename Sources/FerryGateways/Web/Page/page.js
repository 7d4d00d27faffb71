// What both uses of the page share, and the list of downloads.
/* global offerUploads */
"use strict";

const base = "/" + location.pathname.split("/")[1];
const element = id => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
let device = "";

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let unit = 0;
  while (bytes >= 999.5 && unit < units.length - 1) { bytes /= 1000; unit++; }
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)}\u00a0${units[unit]}`;
}

function addRow(name) {
  const row = element("row").content.firstElementChild.cloneNode(true);
  row.querySelector(".name").textContent = name;
  element("list").append(row);
  return row;
}

function showDownloads(info) {
  info.items.forEach((item, index) => {
    const row = addRow(item.name), link = document.createElement("a");
    const contents = item.isFolder ? `ZIP · ${counted(item.files, "file")} · ` : "";
    row.querySelector(".detail").textContent = contents + size(item.size);
    link.className = info.items.length > 1 ? "button" : "button primary";
    link.textContent = "Download";
    link.href = `${base}/items/${index}`;
    link.setAttribute("download", "");
    link.setAttribute("aria-label", `Download ${item.name}`);
    row.append(link);
  });
  const total = info.items.reduce((sum, item) => sum + item.size, 0);
  element("summary").textContent = `${counted(info.items.length, "item")} · ${size(total)}`;
  Object.assign(element("download-all"), { href: `${base}/all`, hidden: info.items.length < 2 });
}

async function start() {
  try {
    const info = await (await fetch(`${base}/info`)).json();
    if (info.message) throw new Error(info.message);
    element("verb").textContent = info.items ? "Shared by" : "Send to";
    element("device").textContent = device = info.name;
    document.title = `${element("verb").textContent} ${device} · Ferry`;
    if (info.items) showDownloads(info); else offerUploads();
  } catch {
    element("verb").textContent = "This link no longer works";
    element("summary").textContent = "Ask for a new one, or reload to try again.";
  }
}

start();
