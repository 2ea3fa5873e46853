// Airflow 3 shows us in a sandboxed frame. This makes the frame behave as part of Airflow's page.
(function () {
  "use strict";

  // frameElement is null unless the frame's page is of our own origin.
  if (!window.frameElement) return;
  const host = window.parent;
  const page = document.querySelector(".diag");
  const home = page.dataset.home;
  const here = location.pathname + location.search;
  const MENU = "/plugin/diagnostics";
  const MARK = "#diagnostics=";
  const LANGUAGE_SEEN = "airflow-meta-plugin.airflow-language";
  const STATE_CHECK_MS = 1500;
  // Listeners on Airflow's page would outlive ours.
  const leaving = new AbortController();
  const whileShown = { signal: leaving.signal };
  window.addEventListener("pagehide", () => leaving.abort());

  const pathOf = (url) => url.pathname + url.search + url.hash;
  const isOurs = (url) => url.origin === location.origin && url.pathname.startsWith(home);

  function observe(observer, ...what) {
    observer.observe(...what);
    leaving.signal.addEventListener("abort", () => observer.disconnect());
  }

  function followTheme() {
    const root = host.document.documentElement;
    const apply = () => document.documentElement.classList.toggle("dark", root.classList.contains("dark"));
    apply();
    observe(new MutationObserver(apply), root, { attributeFilter: ["class"] });
  }

  // Only a change counts, so that our own language switch still works.
  async function followLanguage() {
    const chosen = localStorage.getItem("i18nextLng");
    if (!chosen || chosen === localStorage.getItem(LANGUAGE_SEEN)) return;
    localStorage.setItem(LANGUAGE_SEEN, chosen);
    const lang = chosen.startsWith("zh") ? "zh-CN" : "en";
    if (lang === page.lang) return;
    // Any page stores the choice in a cookie, and this one reads no data.
    await fetch(`${home}why?lang=${lang}`);
    const url = new URL(location.href);
    url.searchParams.delete("lang");
    if (url.href === location.href) location.reload();
    else location.replace(url);
  }

  // The sandbox blocks links that leave the frame, and on some versions downloads. A link in Airflow's page is free.
  function leave(url, inNewTab) {
    const twin = Object.assign(host.document.createElement("a"), { href: url, target: inNewTab ? "_blank" : "" });
    host.document.body.append(twin);
    twin.click();
    twin.remove();
  }

  // Under the menu, newer versions append the frame's path to their own, and load whatever is there.
  function menuPrefix() {
    const [before, after] = host.location.pathname.split(`${MENU}/`);
    return after ? before + MENU : null;
  }

  // Elsewhere, we keep our page in the fragment of Airflow's address.
  function addressInAirflow(url) {
    return menuPrefix() ? menuPrefix() + pathOf(url) : host.location.pathname + host.location.search + MARK + pathOf(url);
  }

  function firstPage() {
    return new URL(host.location.pathname.endsWith(MENU) ? home : window.frameElement.src, location.href);
  }

  function followAddress() {
    if (menuPrefix() || !host.location.pathname.includes(MENU)) return;
    const { hash } = host.location;
    const url = hash.startsWith(MARK) ? new URL(hash.slice(MARK.length), location.href) : firstPage();
    if (isOurs(url) && url.pathname + url.search !== here) location.replace(url);
  }

  // The frame's own history dies with the frame, at a reload for one. So each step goes into Airflow's history.
  function go(url) {
    if (pathOf(url) === here) return location.reload();
    const state = { ...host.history.state, idx: (host.history.state?.idx ?? 0) + 1 };
    host.history.pushState(state, "", addressInAirflow(url));
    host.dispatchEvent(new host.PopStateEvent("popstate", { state }));
  }

  function onClick(event) {
    const link = event.target.closest("a[href]");
    if (!link || event.defaultPrevented || link.getAttribute("href").startsWith("#")) return;
    const url = new URL(link.href);
    const inNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
    event.preventDefault();
    if (link.matches(".leaves") || !isOurs(url)) leave(url, inNewTab);
    else if (inNewTab) leave(addressInAirflow(url), true);
    else go(url);
  }

  function onSubmit(event) {
    const { target: form, submitter } = event;
    const url = new URL(form.getAttribute("action"), location.href);
    url.search = new URLSearchParams([...new FormData(form), ...(submitter?.name ? [[submitter.name, submitter.value]] : [])]);
    event.preventDefault();
    if (submitter?.matches(".leaves")) leave(url);
    else go(url);
  }

  // The buttons above our tab change the DAG, run or task. So when Airflow's page talks to its API, look again.
  function followState() {
    const [, base, dag, run, task, index] = host.location.pathname.match(
      /^(.*?)\/dags\/([^/]+)(?:\/runs\/([^/]+)(?:\/tasks\/([^/]+)(?:\/mapped\/(\d+))?)?)?\/plugin\//,
    ) ?? [];
    if (!dag || !page.querySelector("[data-subject]")) return;
    const steps = [["dags/", dag], ["dagRuns/", run], ["taskInstances/", task], ["", index]];
    const own = `${base}/api/v2/${steps.filter(([, id]) => id).map((step) => step.join("")).join("/")}`;
    const addresses = run ? [own] : [own, `${own}/dagRuns?order_by=-id&limit=1`];
    const summary = (found) => [found.state, found.try_number, found.is_paused, found.dag_runs?.[0]?.state];
    const read = () =>
      Promise.all(addresses.map(async (address) => summary(await (await fetch(address)).json()))).then(JSON.stringify, () => null);
    const shown = read();
    let timer;
    const compare = async () => {
      timer = null;
      const [before, now] = [await shown, await read()];
      if (before && now && before !== now) location.reload();
    };
    observe(new host.PerformanceObserver(() => (timer ??= setTimeout(compare, STATE_CHECK_MS))), { type: "resource" });
  }

  followTheme();
  if (!new URLSearchParams(location.search).has("lang")) followLanguage();
  window.addEventListener("storage", followLanguage);
  document.addEventListener("click", onClick);
  document.addEventListener("submit", onSubmit);
  host.addEventListener("popstate", followAddress, whileShown);
  // Airflow's menu and tabs change its address without an event.
  host.document.addEventListener("click", () => setTimeout(followAddress), whileShown);
  if (firstPage().href === location.href) followAddress();
  else if (!menuPrefix()) host.history.replaceState(host.history.state, "", addressInAirflow(location));
  followState();
})();
