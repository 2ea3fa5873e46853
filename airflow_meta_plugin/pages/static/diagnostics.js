// Niceties only: every page is complete without them.
(function () {
  "use strict";

  // Airflow 3 shows us in a sandboxed frame of its own origin.
  const host = window.parent.document;
  const framed = host !== document;

  function followAirflowTheme() {
    const apply = () => document.documentElement.classList.toggle("dark", host.documentElement.classList.contains("dark"));
    apply();
    new MutationObserver(apply).observe(host.documentElement, { attributeFilter: ["class"] });
  }

  // The sandbox blocks links that leave the frame, and on some versions downloads; a link in Airflow's page is free.
  function leaveFrame(event) {
    const link = event.target.closest("a.leaves");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const twin = Object.assign(host.createElement("a"), { href: link.href });
    host.body.append(twin);
    twin.click();
    twin.remove();
  }

  function enableCopy(button) {
    const label = button.textContent;
    button.hidden = false;
    button.addEventListener("click", () => {
      // navigator.clipboard is missing on plain HTTP, which many Airflows use.
      getSelection().selectAllChildren(button.previousElementSibling);
      if (!document.execCommand("copy")) return;
      getSelection().removeAllRanges();
      button.textContent = button.dataset.done;
      setTimeout(() => (button.textContent = label), 1500);
    });
  }

  if (framed) {
    followAirflowTheme();
    document.addEventListener("click", leaveFrame);
  }
  document.querySelectorAll(".diag [data-copy]").forEach(enableCopy);
})();
