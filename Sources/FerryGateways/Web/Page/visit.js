// Keeps the visit, which makes this browser a device that the computer can send to while the page is open.
/* global base, call, device, sleep, setPresence, showHandouts, withdrawHandouts */
/* exported keepVisiting, visitHeaders */
"use strict";

// The timeout of a long poll. It exceeds the 20 s after which the computer responds even if nothing changed.
const pollMilliseconds = 30000;
// The current long poll: its `request`, and `isRestarted` if the page cancelled it to start another.
const poll = {};
// The current visit, or null. Only this load of the page has the visit's secret, so consent for the whole
// visit ends when the page is closed or reloaded.
let visit = null;

const visitHeaders = () => visit ? { "Ferry-Visit": visit.visit } : {};

// Returns the random key that identifies this tab, replacing it first if `isNew`. The key is kept in session
// storage, so that the tab is the same device after a reload.
function tabKey(isNew) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-").padEnd(16, "-");
  try {
    if (isNew || !sessionStorage.getItem("ferry")) sessionStorage.setItem("ferry", key);
    return sessionStorage.getItem("ferry");
  } catch {
    return key;
  }
}

// Begins a visit and long-polls for handouts, beginning a new visit whenever one ends. Returns only when the
// page's URL has stopped working.
async function keepVisiting() {
  addEventListener("pagehide", event => {
    if (visit && !event.persisted) fetch(`${base}/visits/${visit.visit}`, { method: "DELETE", keepalive: true });
  });
  let key = tabKey(false);
  let seenVersion = "";
  // The poll is restarted when the page becomes visible, because its connection may have died while the phone
  // slept.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && visit) {
      poll.isRestarted = true;
      poll.request.abort();
    }
  });
  for (;;) {
    poll.isRestarted = false;
    const reply = visit
      ? await call(poll, "GET", `/visits/${visit.visit}`,
        { headers: { "Ferry-Seen": seenVersion }, timeout: pollMilliseconds })
      : await call(poll, "POST", "/visits", { body: JSON.stringify({ key, hasTouch: navigator.maxTouchPoints > 1 }) });
    if (reply.status === 200 && !visit) {
      visit = reply;
    } else if (reply.status === 200) {
      setPresence("here", `Ready to receive while this page is open, as ${visit.name} (${visit.id})`);
      seenVersion = await showHandouts(reply.handouts) ? reply.version : "";
      if (seenVersion === "") await sleep(1000);
    } else if (reply.status === 403 || reply.status === 410) {
      visit = null;
      withdrawHandouts();
      if (reply.status === 403) return;
      // The visit has expired, or a duplicate of this tab has taken over its key.
      key = tabKey(true);
      seenVersion = "";
    } else {
      seenVersion = "";
      if (poll.isRestarted) continue;
      setPresence("lost", `${reply.message ?? `Cannot reach ${device}.`} Trying again…`);
      await sleep(2000);
    }
  }
}
