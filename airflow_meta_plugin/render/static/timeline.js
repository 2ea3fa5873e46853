// Keeps the timeline's axis in the same time zone as the rest of the page: each tick holds a hidden, whole time.
(function () {
  "use strict";

  const ticks = [...document.querySelectorAll("[data-timeline] .tick")];
  const observer = new MutationObserver(relabel);

  function relabel() {
    let lastDay;
    for (const tick of ticks) {
      const [day, clock, zone] = tick.querySelector("[data-time]").textContent.split(" ");
      const label = tick.querySelector("[data-clock]");
      label.textContent = clock.slice(0, label.textContent.length);
      tick.querySelector("small").textContent = !lastDay ? `${day} ${zone}` : day === lastDay ? "" : day;
      lastDay = day;
    }
  }

  relabel();
  observer.observe(ticks[0].querySelector("[data-time]"), { childList: true });
})();
