// Times in the zone chosen in Airflow's UI. One that stands alone shows its age, with the exact time on hover.
(function () {
  "use strict";

  const page = document.querySelector(".diag");
  const ages = new Intl.RelativeTimeFormat(page.lang, { style: "short" });
  const UNITS = [["year", 365 * 86400], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

  function airflowZone() {
    // Airflow 2's page has a global; Airflow 3 stores the choice as JSON, and defaults to the browser's zone.
    if (window.Airflow) return localStorage.getItem("selected-timezone") || window.Airflow.defaultUITimezone;
    return JSON.parse(localStorage.getItem("timezone")) ?? undefined;
  }

  function clock() {
    const format = { year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit" };
    const inZone = (timeZone) => new Intl.DateTimeFormat("sv-SE", { ...format, timeZone, timeZoneName: "shortOffset" });
    try {
      return inZone(airflowZone());
    } catch {
      // Airflow 2 also accepts "local" and "system", which name no zone.
      return inZone(undefined);
    }
  }

  function age(instant) {
    const seconds = (instant - Date.now()) / 1000;
    // "90 minutes" tells more than "2 hours".
    const [unit, length] = UNITS.find(([, each]) => Math.abs(seconds) >= 2 * each) ?? UNITS.at(-1);
    return ages.format(Math.trunc(seconds / length), unit);
  }

  function rewrite(selector) {
    const format = clock();
    for (const element of page.querySelectorAll(selector)) {
      const instant = new Date(element.dataset.time);
      const exact = format.format(instant).replace("GMT", "UTC").replace(/UTC\+0$/, "UTC").replace("\u2212", "-");
      const showsAge = "alone" in element.dataset && !element.closest(".timeline, [data-exact]");
      [element.textContent, element.title] = showsAge ? [age(instant), exact] : [exact, age(instant)];
    }
  }

  // The server reads a time as UTC unless it names its zone. So add the zone that the page shows to what was typed.
  function addZone({ target: form }) {
    const zone = clock().resolvedOptions().timeZone;
    for (const field of form.querySelectorAll("[name=since], [name=until], [name=date]")) {
      const text = field.value.trim();
      const namesADay = /\d{4}|today|yesterday|tomorrow|[今昨前明]天/i.test(text) && !/^\d+ *[a-z]$/i.test(text);
      const namesAZone = /utc|gmt|[a-z]\/[a-z]|:\d\d(\.\d+)? *(z|[+-][\d:]+)$/i.test(text);
      // A value that came with the URL and was left alone keeps its meaning.
      if (namesADay && !namesAZone && zone.includes("/") && text !== field.defaultValue.trim()) field.value = `${text} ${zone}`;
    }
  }

  function rewriteAll() {
    rewrite("span.time[data-time]");
    page.querySelectorAll("[data-shown-zone]").forEach((label) => (label.textContent = clock().resolvedOptions().timeZone));
  }

  page.addEventListener("submit", addZone);
  rewriteAll();
  setInterval(rewriteAll, 30000);
  // Airflow 2 announces a change of zone; Airflow 3's shows as a change in storage.
  document.addEventListener("timezone", () => setTimeout(rewriteAll));
  window.addEventListener("storage", rewriteAll);
  new MutationObserver(() => rewrite("span.time[data-time]:not([title])")).observe(page, { childList: true, subtree: true });
})();
