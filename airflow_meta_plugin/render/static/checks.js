// Fills in the checks that were too slow to wait for. Without it, the page links to a view that waits.
(function () {
  "use strict";

  // Few, so that the checks take neither all of the webserver's workers nor all of its connections.
  const AT_ONCE = 2;
  const notice = document.getElementById("checks-pending");
  const waiting = Array.from(document.querySelectorAll(".check[data-fetch]"));

  function say(card, text) {
    card.querySelector("[data-summary]").textContent = text;
  }

  // A check that gave no answer must not look as if it had passed, or were still coming.
  function markUnknown(card) {
    const state = card.querySelector(".state");
    card.dataset.status = state.dataset.state = state.textContent = "unknown";
    card.open = true;
    say(card, notice.dataset.failed);
  }

  function recount() {
    document.querySelectorAll("[data-tally]").forEach((tally) => {
      const count = document.querySelectorAll(`.check[data-status="${tally.dataset.tally}"]`).length;
      tally.querySelector("strong").textContent = count;
      tally.hidden = count === 0;
      document.querySelector(`[data-with-tally="${tally.dataset.tally}"]`)?.toggleAttribute("hidden", count === 0);
    });
  }

  async function fill(card) {
    say(card, notice.dataset.running);
    try {
      const response = await fetch(card.dataset.fetch);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const answer = document.importNode(page.getElementById(card.id), true);
      card.replaceWith(answer);
    } catch {
      markUnknown(card);
    }
    recount();
  }

  async function work() {
    while (waiting.length) await fill(waiting.shift());
  }

  notice.hidden = true;
  Array.from({ length: AT_ONCE }, work);
})();
