// Suggestions under the search box, taken from the search page itself.
(function () {
  "use strict";

  const form = document.querySelector(".diag-search");
  if (!form) return;
  const input = form.elements.q;
  const list = Object.assign(document.createElement("ul"), { id: "diag-suggestions", role: "listbox", hidden: true });
  list.setAttribute("aria-label", input.getAttribute("aria-label"));
  form.append(list);
  Object.assign(input, { role: "combobox", ariaExpanded: "false", ariaAutoComplete: "list" });
  input.setAttribute("aria-controls", list.id);
  let timer;

  function show(options) {
    list.replaceChildren(...options);
    list.hidden = !options.length;
    input.ariaExpanded = String(!list.hidden);
    input.removeAttribute("aria-activedescendant");
  }

  function option(match, position) {
    const item = Object.assign(document.createElement("li"), { id: `${list.id}-${position}`, role: "option" });
    item.dataset.href = match.querySelector("a").getAttribute("href");
    item.append(match.querySelector("code"), match.querySelector(".quiet"));
    return item;
  }

  async function suggest() {
    const text = input.value;
    if (text.trim().length < 2 || /^\s*(https?:|<)/.test(text)) return show([]);
    const response = await fetch(`${form.action}?${new URLSearchParams({ q: text, limit: 4 })}`);
    const results = new DOMParser().parseFromString(await response.text(), "text/html");
    if (text === input.value && document.activeElement === input) show([...results.querySelectorAll(".matches li")].map(option));
  }

  // As a click on a link, which Airflow 3's frame takes care of.
  function open(item) {
    const link = Object.assign(document.createElement("a"), { href: item.dataset.href, hidden: true });
    form.append(link);
    link.click();
  }

  function move(step) {
    const options = [...list.children];
    const current = options.findIndex((each) => each.ariaSelected === "true");
    const next = options.at(current < 0 && step < 0 ? -1 : (current + step) % options.length);
    options.forEach((each) => (each.ariaSelected = String(each === next)));
    input.setAttribute("aria-activedescendant", next.id);
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, 250);
  });
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (list.hidden) return;
    const chosen = list.querySelector("[aria-selected=true]");
    if (event.key === "ArrowDown" || event.key === "ArrowUp") move(event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Escape") show([]);
    else if (event.key === "Enter" && chosen) open(chosen);
    else return;
    event.preventDefault();
  });
  // Before the input's blur closes the list.
  list.addEventListener("mousedown", (event) => open(event.target.closest("li")));
})();
