// "Since I left": the browser remembers when this page was last looked at. The server stores nothing.
(function () {
  "use strict";

  const KEY = "airflow-meta-plugin.failures-seen";
  // A shorter pause is the same visit, and keeps the link where it was.
  const PAUSE_MS = 30 * 60 * 1000;
  const link = document.querySelector("[data-since-last-visit]");
  // The server's time, since it is the server that will compare it.
  const now = link.dataset.sinceLastVisit;

  function remember() {
    const { seen, left } = JSON.parse(localStorage.getItem(KEY)) ?? {};
    const since = left && new Date(now) - new Date(seen) < PAUSE_MS ? left : seen;
    localStorage.setItem(KEY, JSON.stringify({ seen: now, left: since }));
    return since;
  }

  try {
    const since = remember();
    if (!since) return;
    const url = new URL(link.href);
    url.searchParams.set("since", since);
    Object.assign(link, { href: url, title: new Date(since).toLocaleString(), hidden: false });
  } catch {
    // Storage is off. The fixed periods still work.
  }
})();
