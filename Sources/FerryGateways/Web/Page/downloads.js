// Shows what the browser can download: a share's list of items, or one card for each handout. A handout is a
// text or a set of files that the computer has sent to this visitor.
/* global addControl, addRow, base, call, counted, device, element, setDetail, formatSize */
/* exported restoreTexts, showHandouts, showShare, withdrawHandouts */
"use strict";

// The card of each handout, by the handout's URL: its `update` function and the latest `handout`.
const cards = new Map();
// The number of rows that a long handout shows at first, so that the rest of the page stays within reach.
const previewRows = 3;
const stateLabels = {
  downloading: "Downloading…", delivered: "Downloaded", declined: "Declined", withdrawn: "No longer offered",
};
const isOpen = handout => ["offered", "downloading"].includes(handout.state);
const describeItem = item =>
  (item.isFolder ? `ZIP · ${counted(item.files, "file")} · ` : "") + formatSize(item.size);
const totalSize = items => formatSize(items.reduce((sum, item) => sum + item.size, 0));

function addDownload(parent, text, label, href, isPrimary) {
  const anchor = addControl(parent, text, label, { href, download: "" });
  anchor.classList.toggle("primary", isPrimary);
  return anchor;
}

function addItems(items, url, list) {
  return items.map((item, index) => {
    const row = addRow(item.name, list);
    setDetail(row, describeItem(item));
    addDownload(row, "Download", `Download ${item.name}`, `${url}/items/${index}`, items.length === 1);
    return row;
  });
}

function showShare(items) {
  addItems(items, base, element("list"));
  element("summary").textContent = `${counted(items.length, "item")} · ${totalSize(items)}`;
  Object.assign(element("download-all"), { href: `${base}/all`, hidden: items.length < 2 });
}

function addCard(name) {
  const list = document.createElement("ul");
  const head = addRow(name, list);
  const actions = Object.assign(document.createElement("div"), { className: "actions" });
  head.firstElementChild.append(actions);
  element("handouts").prepend(list);
  element("incoming").hidden = false;
  // The page must not scroll while the user is typing a text.
  if (document.activeElement !== element("text")) head.scrollIntoView({ block: "nearest" });
  return { list, head, actions };
}

// Hides all but the first `rows` of `list`, behind a button that shows them.
function foldRows(rows, list) {
  const more = Object.assign(document.createElement("li"), { className: "more" });
  const text = `Show all ${rows.length.toLocaleString()}`;
  const setFolded = isFolded => rows.slice(previewRows).forEach(row => { row.hidden = isFolded; });
  addControl(more, text, text, { onclick: () => {
    setFolded(false);
    more.remove();
    rows[previewRows].lastElementChild.focus();
  } });
  setFolded(true);
  list.append(more);
}

// Adds the card for a handout of files, and returns the function that updates the card from the handout.
function addFilesCard(items, url) {
  const isSingle = items.length === 1;
  const name = isSingle ? items[0].name : counted(items.length, "item");
  const { list, head, actions } = addCard(name);
  const rows = isSingle ? [] : addItems(items, url, list);
  if (rows.length > 2 * previewRows) foldRows(rows, list);
  const decline = addControl(actions, "Decline", `Decline ${name}`,
    { onclick: () => call({}, "POST", "/decline", { url }) });
  const download = isSingle ? addDownload(actions, "Download", `Download ${name}`, `${url}/items/0`, true)
    : addDownload(actions, "Download all", `Download all ${name}`, `${url}/all`, true);
  return handout => {
    const taken = new Set(handout.taken);
    // The computer keeps offering a complete download for a moment, in case the browser did not save it.
    const isComplete = taken.size === items.length && handout.state !== "downloading";
    const isPartial = taken.size && !isComplete && handout.state !== "downloading";
    const outcome = isPartial ? `${taken.size.toLocaleString()} downloaded`
      : stateLabels[isComplete ? "delivered" : handout.state];
    const description = isSingle ? describeItem(items[0]) : totalSize(items);
    setDetail(head, [description, outcome].filter(Boolean).join(" · "));
    head.className = isComplete ? "sent" : "";
    actions.hidden = !isOpen(handout) || isSingle && handout.state === "downloading";
    if (taken.size) {
      decline.textContent = taken.size === items.length ? "Done" : "Skip the rest";
      decline.removeAttribute("aria-label");
    }
    if (isComplete) {
      Object.assign(download, { textContent: "Download again", className: "button" });
      download.removeAttribute("aria-label");
    }
    rows.forEach((row, index) => {
      row.className = taken.has(index) ? "sent" : "";
      setDetail(row, describeItem(items[index]) + (taken.has(index) ? " · Downloaded" : ""));
      row.lastElementChild.hidden = taken.has(index) || !isOpen(handout);
    });
  };
}

// Adds the card for a text, and returns the function that confirms to the sender that the text was shown.
function addTextCard(text, url) {
  const { head, actions } = addCard(text);
  const message = head.querySelector(".name");
  message.classList.add("message");
  setDetail(head, `Text from ${device}`);
  // `navigator.clipboard` exists only on HTTPS pages, so the text is copied with `execCommand`.
  const copy = addControl(actions, "Copy", "Copy the text", { onclick: () => {
    getSelection().selectAllChildren(message);
    document.addEventListener("copy", event => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    }, { once: true });
    if (!document.execCommand("copy")) return;
    copy.textContent = "Copied";
    getSelection().removeAllRanges();
  } });
  if (/^https?:\/\/\S+$/i.test(text.trim())) {
    addControl(actions, "Open", "Open the URL", { href: text.trim(), target: "_blank", rel: "noreferrer" });
  }
  return handout => isOpen(handout) && call({}, "POST", "/shown", { url });
}

// Adds texts to the tab's session storage, and returns the latest 16. The computer discards a text once it
// has been shown, so only the tab can restore it after a reload.
function rememberTexts(...added) {
  try {
    const texts = [...JSON.parse(sessionStorage.getItem(`texts ${base}`) ?? "[]"), ...added].slice(-16);
    sessionStorage.setItem(`texts ${base}`, JSON.stringify(texts));
    return texts;
  } catch {
    return [];
  }
}

function restoreTexts() {
  for (const { text, url } of rememberTexts()) cards.set(url, { update: addTextCard(text, url), handout: {} });
}

// Adds or updates the card of each handout. Returns false if a request failed, and the caller must try again.
async function showHandouts(handouts) {
  let isUpToDate = true;
  for (const handout of handouts) {
    const url = `/${handout.link}`;
    if (!cards.has(url) && isOpen(handout)) {
      const info = await call({}, "GET", "/info", { url });
      if (info.items) cards.set(url, { update: addFilesCard(info.items, url) });
      else if (typeof info.text === "string") cards.set(url, { update: addTextCard(info.text, url) });
      else isUpToDate = false;
      if (typeof info.text === "string") rememberTexts({ text: info.text, url });
    }
    const card = cards.get(url);
    if (card) card.handout = handout;
    if ((await card?.update(handout))?.status === 0) isUpToDate = false;
  }
  return isUpToDate;
}

// Marks every open handout as withdrawn. It is called when the visit has ended, since no updates will follow.
function withdrawHandouts() {
  for (const { update, handout } of cards.values()) {
    if (isOpen(handout)) update({ ...handout, state: "withdrawn" });
  }
  cards.clear();
}
