// The copy buttons. Every page is complete without scripts.
(function () {
  "use strict";

  const page = document.querySelector(".diag");

  // Inside Airflow 3's frame, it is Airflow's own address that opens this page there again.
  function linkToThisPage() {
    if (window.frameElement) return window.parent.location.href;
    return new URL(page.querySelector("[data-copy-link]").dataset.copyLink, location.href).href;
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
    if (!response?.ok || !copy(button, `${await response.text()}\n<${linkToThisPage()}>\n`)) link.click();
  }

  function copyOnClick({ target }) {
    if (target.matches("[data-copy]")) copy(target, target.previousElementSibling.textContent.trim());
    if (target.matches("[data-copy-link]")) copy(target, linkToThisPage());
    if (target.matches("[data-copy-markdown]")) copyMarkdown(target);
  }

  function showCopyButtons() {
    page.querySelectorAll("button[data-done][hidden]").forEach((button) => (button.hidden = false));
  }

  // Table headers stick below Airflow 2's bar, whose height changes as it wraps.
  const navbar = document.querySelector(".navbar-fixed-top");
  if (navbar) new ResizeObserver(() => page.style.setProperty("--top", `${navbar.offsetHeight}px`)).observe(navbar);
  page.addEventListener("click", copyOnClick);
  page.querySelector("[data-markdown]")?.setAttribute("hidden", "");
  showCopyButtons();
  new MutationObserver(showCopyButtons).observe(page, { childList: true, subtree: true });
})();
