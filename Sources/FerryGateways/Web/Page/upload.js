// Lets the user choose files or write a text, and uploads them. Each choice becomes one offer, called a
// batch. After a lost connection, a file continues from the last byte that the computer received.
/* global addRow, addThumbnail, base, call, counted, device, element, formatSize, setDetail, sleep */
/* global visitHeaders */
/* exported offerUploads */
"use strict";

const parallelUploads = 3;
const uploads = [];
// The promise of the last batch of files. Batches of files are sent one after another.
let queue = Promise.resolve();
let sentCount = 0;
// The uploads that have failed and were not retried. In a long list, only the summary shows that there are any.
const failures = new Set();
// The number of uploads that are waiting or running.
let openCount = 0;
// The number of offers that the computer has not accepted or declined yet.
let unansweredCount = 0;
// The word with which the summary counts uploads. It becomes "item" once a text has been sent.
let noun = "file";

const canRead = blob => blob.arrayBuffer().then(() => true, () => false);

function summarize() {
  const text = unansweredCount ? `Waiting for ${device} to accept…`
    : `${sentCount.toLocaleString()} of ${counted(uploads.length, noun)} sent`
      + (failures.size ? ` · ${failures.size.toLocaleString()} failed` : "");
  if (element("summary").textContent !== text) element("summary").textContent = text;
  element("cancel-all").hidden = openCount < 2;
}

// One file or text to upload, with its row in the list. An upload is open from when it joins a batch until it
// is sent, fails or is cancelled. A retry puts it into a new batch.
class Upload {
  constructor(file, path, text) {
    Object.assign(this, { file, path, text, row: addRow(path) });
    this.bar = Object.assign(document.createElement("progress"), { max: file.size || 1 });
    this.bar.setAttribute("aria-label", path);
    this.button = document.createElement("button");
    this.button.onclick = () => this.isOpen ? this.cancel() : enqueue([this]);
    this.row.firstElementChild.append(this.bar);
    this.row.append(this.button);
    addThumbnail(this.row, file);
    uploads.push(this);
  }

  showDetail(text) { setDetail(this.row, text); }

  // Updates the row. `state` is its CSS class, and `action` is the button's label, or empty to hide the
  // button.
  show(state, text, action) {
    this.row.className = state;
    this.showDetail(text);
    this.bar.hidden = true;
    if (!action && document.activeElement === this.button) element("summary").focus({ preventScroll: true });
    Object.assign(this.button, { textContent: action, hidden: !action });
    this.button.setAttribute("aria-label", `${action} ${this.path}`);
  }

  open(batch, index) {
    Object.assign(this, { batch, index, isOpen: true });
    failures.delete(this);
    batch.openCount++;
    openCount++;
    this.show("waiting", `${formatSize(this.file.size)} · Waiting`, "Cancel");
  }

  isIn(batch) { return this.isOpen && this.batch === batch; }

  end(state, text) {
    this.isOpen = false;
    this.batch.openCount--;
    openCount--;
    if (state === "sent") sentCount++;
    if (state === "failed") failures.add(this);
    this.show(state, text, state === "sent" ? "" : "Retry");
    summarize();
  }

  cancel(state = "cancelled", text = "Cancelled") {
    this.end(state, text);
    this.request?.abort();
    if (this.batch.id) call({}, "DELETE", `/uploads/${this.batch.id}/${this.index}`);
    else if (!this.batch.openCount) this.batch.request?.abort();
  }

  // Returns the progress handler for a request that starts at `offset`. It shows the rate over the last 4 s.
  makeProgressHandler(offset) {
    const samples = [[performance.now(), offset]];
    return loaded => {
      const now = performance.now();
      const bytes = offset + loaded;
      samples.push([now, bytes]);
      while (samples.length > 2 && now - samples[0][0] > 4000) samples.shift();
      const rate = (bytes - samples[0][1]) * 1000 / Math.max(now - samples[0][0], 1);
      Object.assign(this.bar, { value: bytes, hidden: false });
      this.showDetail(bytes < this.file.size
        ? `${formatSize(bytes)} of ${formatSize(this.file.size)} · ${formatSize(rate)}/s` : "Saving…");
    };
  }

  // Starts a timer that asks the computer whether it has paused the transfer, whenever the progress bar has
  // not moved. A pause has no other sign, because the computer only stops reading. Returns the timer's ID.
  watchForPause(batch, path) {
    let seen;
    return setInterval(async () => {
      const isStill = seen === this.bar.value;
      seen = this.bar.value;
      if (!isStill) return;
      const { isPaused } = await call({}, "GET", path);
      if (isPaused && this.isIn(batch)) this.showDetail(`Paused by ${device}`);
    }, 1500);
  }

  // Uploads the file, and retries with growing delays until it is sent, refused or cancelled.
  async send(batch) {
    const path = `/uploads/${batch.id}/${this.index}`;
    // Some browsers pass a folder on as a file without a size. Only reading tells it from an empty file.
    if (!this.file.size && !await canRead(this.file)) {
      return this.isIn(batch) && this.cancel("failed", "It is a folder, or cannot be read");
    }
    let reply = { status: 200, offset: 0 };
    for (let delay = 250; this.isIn(batch);) {
      if (reply.isDone) return this.end("sent", `${formatSize(this.file.size)} · Sent`);
      if (reply.status === 200 && !reply.isPaused) {
        // The delay starts again if the computer kept more than half of the bytes that were sent.
        if (reply.offset > this.bar.value / 2) delay = 250;
        this.row.className = "sending";
        const watch = this.watchForPause(batch, path);
        reply = await call(this, "PUT", `${path}?offset=${reply.offset}`,
          { body: this.file.slice(reply.offset), onProgress: this.makeProgressHandler(reply.offset) });
        clearInterval(watch);
        // The file may be refused because an earlier request completed it, so its state is checked.
        if (reply.status === 410) reply = await call(this, "GET", path);
        continue;
      }
      if (![0, 200, 408, 409].includes(reply.status)) {
        return this.cancel("failed", reply.message ?? `Failed with status ${reply.status}`);
      }
      this.showDetail(reply.isPaused ? `Paused by ${device}` : "Connection lost. Trying again…");
      const isReadable = await canRead(this.file.slice(0, 1));
      delay = Math.min(delay * 2, 4000);
      await sleep(delay);
      if (!this.isIn(batch)) return;
      if (!isReadable) return this.cancel("failed", "The file changed or cannot be read");
      reply = await call(this, "GET", path);
    }
  }
}

// Offers the batch's uploads, waits for consent, and then sends them.
async function sendBatch(batch, chosen) {
  const members = chosen.filter(upload => upload.isIn(batch));
  members.forEach((upload, index) => upload.index = index);
  const files = members.map(({ file, path }) => ({ path, size: file.size, modified: Math.round(file.lastModified) }));
  const body = JSON.stringify(chosen[0].text ? { text: chosen[0].text } : { files });
  let reply = { status: 0 };
  unansweredCount++;
  while (batch.openCount && !reply.status) {
    summarize();
    reply = await call(batch, "POST", "/uploads", { body, headers: visitHeaders(), timeout: 0 });
    if (batch.openCount && !reply.status) {
      element("summary").textContent = `Cannot reach ${device}. Trying again…`;
      await sleep(2000);
    }
  }
  unansweredCount--;
  summarize();
  batch.id = reply.id;
  // The workers share this iterator, so each upload goes to exactly one worker.
  const remaining = members.entries();
  await Promise.all(Array.from({ length: parallelUploads }, async () => {
    for (const [index, upload] of remaining) {
      if (batch.isCancelled) return;
      if (batch.id && upload.isIn(batch)) await upload.send(batch);
      else if (batch.id) await call({}, "DELETE", `/uploads/${batch.id}/${index}`);
      else if (upload.isIn(batch)) upload.end("failed", reply.message ?? "Refused");
    }
  }));
}

// Makes a new batch of the `chosen` uploads, and sends it when its turn comes.
function enqueue(chosen) {
  if (!chosen.length) return;
  const batch = { openCount: 0 };
  chosen.forEach((upload, index) => upload.open(batch, index));
  summarize();
  // A text is sent at once, without waiting for earlier batches of files.
  if (chosen[0].text) sendBatch(batch, chosen);
  else queue = queue.then(() => sendBatch(batch, chosen));
  chosen[0].row.scrollIntoView({ block: "nearest" });
}

function sendText() {
  // Encoding and decoding replaces unpaired surrogates. JSON can carry them but the UTF-8 file cannot, and
  // the offered text must equal the uploaded file.
  const bytes = new TextEncoder().encode(element("text").value);
  const text = new TextDecoder().decode(bytes);
  const letters = [...text.trim().slice(0, 200)];
  noun = "item";
  const title = `“${letters.slice(0, 60).join("")}${letters.length > 60 ? "…" : ""}”`;
  enqueue([new Upload(new Blob([text]), title, text)]);
  element("text").value = "";
  element("text").oninput();
}

function cancelAll() {
  for (const upload of uploads.filter(upload => upload.isOpen)) {
    const batch = upload.batch;
    upload.end("cancelled", "Cancelled");
    upload.request?.abort();
    if (batch.isCancelled) continue;
    batch.isCancelled = true;
    batch.request?.abort();
    if (batch.id) fetch(`${base}/uploads/${batch.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
  }
  element("summary").focus({ preventScroll: true });
}

// Appends to `found` an upload for a dropped file, or for each file within a dropped folder.
async function collect(entry, found) {
  const path = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return found.push(new Upload(await new Promise(entry.file.bind(entry)), path));
    const reader = entry.createReader();
    // Each call to `readEntries` returns only some of the folder's entries, and finally an empty list.
    for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) {
      for (const child of some) await collect(child, found);
    }
  } catch {
    const row = addRow(path);
    row.className = "failed";
    setDetail(row, "Cannot be read");
  }
}

// Returns whether the browser's picker can choose a folder. Phones had the `webkitdirectory` property for years
// before their pickers obeyed it, so only the browser's version tells.
function canChooseFolder() {
  const agent = navigator.userAgent;
  const isAtLeast = (pattern, major, minor = 0) => {
    const [, ownMajor, ownMinor] = agent.match(pattern) ?? [];
    return (ownMajor - major || ownMinor - minor) >= 0;
  };
  if (agent.includes("Android")) {
    return isAtLeast(/Chrome\/(\d+)\.(\d+)/, 132) || isAtLeast(/Firefox\/(\d+)\.(\d+)/, 142);
  }
  if (/iPhone|iPad/.test(agent) || agent.includes("Macintosh") && navigator.maxTouchPoints > 1) {
    return isAtLeast(/Version\/(\d+)\.(\d+)/, 18, 4) || isAtLeast(/ OS (\d+)_(\d+)/, 18, 4);
  }
  return true;
}

function offerUploads() {
  element("choose-folder").hidden = !canChooseFolder();
  element("outgoing").hidden = false;
  for (const kind of ["files", "folder"]) {
    const input = element(kind);
    element(`choose-${kind}`).onclick = () => input.click();
    input.onchange = () => {
      enqueue([...input.files].map(file => new Upload(file, file.webkitRelativePath || file.name)));
      input.value = "";
    };
  }
  element("text").oninput = () => {
    element("send-text").disabled = !element("text").value.trim();
    const box = element("text");
    box.style.height = "";
    box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
  };
  element("send-text").onclick = sendText;
  element("cancel-all").onclick = cancelAll;
  document.ondragover = event => {
    event.preventDefault();
    document.body.className = "dragging";
  };
  document.ondragleave = () => { document.body.className = ""; };
  document.ondrop = async event => {
    document.body.className = "";
    if (event.target === element("text") && !event.dataTransfer.files.length) return;
    event.preventDefault();
    // The browser empties `dataTransfer` at the first `await`, so the items are copied first.
    const dropped = [...event.dataTransfer.items].filter(item => item.kind === "file")
      .map(item => [item.webkitGetAsEntry(), item.getAsFile()]);
    const found = [];
    for (const [entry, file] of dropped) {
      if (entry?.isDirectory) await collect(entry, found);
      else found.push(new Upload(file, file.name));
    }
    if (found.length) enqueue(found);
    else element("summary").textContent = "There were no files in that.";
  };
  addEventListener("beforeunload", event => { if (openCount) event.preventDefault(); });
  addEventListener("pagehide", event => { if (!event.persisted) cancelAll(); });
}
