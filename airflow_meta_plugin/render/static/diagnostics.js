// Fitting into Airflow's page, and copy buttons. Every page is complete without scripts.
(function () {
  "use strict";

  // Airflow 3 shows us in a sandboxed frame. frameElement is null unless the frame's page is of our own origin.
  const host = window.frameElement && window.parent.document;

  function followAirflowTheme() {
    const apply = () => document.documentElement.classList.toggle("dark", host.documentElement.classList.contains("dark"));
    apply();
    new MutationObserver(apply).observe(host.documentElement, { attributeFilter: ["class"] });
  }

  // The sandbox blocks links that leave the frame, and on some versions downloads; a link in Airflow's page is free.
  function leaveFrame(event) {
    const link = event.target.closest("a.leaves");
    if (!link) return;
    event.preventDefault();
    const target = event.ctrlKey || event.metaKey ? "_blank" : "";
    const twin = Object.assign(host.createElement("a"), { href: link.href, target });
    host.body.append(twin);
    twin.click();
    twin.remove();
  }

  function copy(button, text) {
    // navigator.clipboard is missing on plain HTTP, which many Airflows use.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    if (!copied) return false;
    button.dataset.label ??= button.textContent;
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
    return true;
  }

  async function copyMarkdown(button) {
    const link = button.previousElementSibling;
    const response = await fetch(link.href).catch(() => null);
    // A browser lets a page copy only just after a click. If the answer is late, or an error, show it instead.
    if (!response?.ok || !copy(button, `${await response.text()}\n<${location.href}>\n`)) link.click();
  }

  function copyOnClick({ target }) {
    if (target.matches("[data-copy]")) copy(target, target.previousElementSibling.textContent.trim());
    if (target.matches("[data-copy-link]")) copy(target, location.href);
    if (target.matches("[data-copy-markdown]")) copyMarkdown(target);
  }

  function showCopyButtons() {
    page.querySelectorAll("button[data-done][hidden]").forEach((button) => (button.hidden = false));
  }

  if (host) {
    followAirflowTheme();
    document.addEventListener("click", leaveFrame);
  }
  const page = document.querySelector(".diag");
  const fixedNavbar = document.querySelector(".navbar-fixed-top");
  if (fixedNavbar) page.style.setProperty("--top", `${fixedNavbar.offsetHeight}px`);
  page.addEventListener("click", copyOnClick);
  page.querySelector("[data-markdown]")?.setAttribute("hidden", "");
  showCopyButtons();
  new MutationObserver(showCopyButtons).observe(page, { childList: true, subtree: true });
})();
