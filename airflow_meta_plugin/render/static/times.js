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

  function exactly(format, instant) {
    return format.format(instant).replace("GMT", "UTC").replace(/UTC\+0$/, "UTC").replace("\u2212", "-");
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
      const exact = exactly(format, instant);
      const showsAge = "alone" in element.dataset && !element.closest(".timeline, [data-exact]");
      [element.textContent, element.title] = showsAge ? [age(instant), exact] : [exact, age(instant)];
    }
  }

  // The fields whose meaning depends on a zone that they do not name. As a `date`, even "3 days ago" is a calendar day.
  function fieldsWithoutZone(within) {
    return [...within.querySelectorAll("input:is([name=since], [name=until], [name=date])")].filter((field) => {
      const text = field.value.normalize("NFKC").trim();
      const namesADay = /\d{4}|today|yesterday|tomorrow|[今昨前明][天日]/i.test(text) && !/^\d+ *[a-z]$/i.test(text);
      const namesAZone = /utc|gmt|[a-z]\/[a-z]|:\d\d(\.\d+)? *(z|[+-][\d:]+)]?$/i.test(text);
      return text && (namesADay || field.name === "date") && !namesAZone;
    });
  }

  // The server takes a name such as Asia/Shanghai. For one such as Singapore or UTC, its present offset has to do.
  function shownZone() {
    const { timeZone } = clock().resolvedOptions();
    return timeZone.includes("/") ? timeZone : exactly(clock(), new Date()).split(" ").at(-1);
  }

  // The server reads a time as UTC unless it names its zone. So add the zone that the page shows to what was typed.
  function addZone({ target: form }) {
    if (shownZone() === "UTC") return;
    for (const field of fieldsWithoutZone(form)) {
      field.value = `${field.value.trim()} ${field.value === field.defaultValue ? "UTC" : shownZone()}`;
    }
  }

  // A time that came with the URL is UTC, whatever zone the form says.
  function labelTimesFromTheUrl() {
    if (shownZone() === "UTC") return;
    for (const field of fieldsWithoutZone(page)) if (field.value === field.defaultValue) field.defaultValue += " UTC";
  }

  function rewriteAll() {
    rewrite("span.time[data-time]");
    page.querySelectorAll("[data-shown-zone]").forEach((label) => (label.textContent = clock().resolvedOptions().timeZone));
  }

  page.addEventListener("submit", addZone);
  labelTimesFromTheUrl();
  rewriteAll();
  setInterval(rewriteAll, 30000);
  // Airflow 2 announces a change of zone; Airflow 3's shows as a change in storage.
  document.addEventListener("timezone", () => setTimeout(rewriteAll));
  window.addEventListener("storage", rewriteAll);
  new MutationObserver(() => rewrite("span.time[data-time]:not([title])")).observe(page, { childList: true, subtree: true });
})();
