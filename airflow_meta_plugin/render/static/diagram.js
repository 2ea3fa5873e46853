// Lays out the nodes that the server rendered, and draws the lines between them. The view scrolls like any other
// box, so the browser itself pans it by keyboard and touch, and brings a focused node into sight.
window.DiagnosticsDiagram = (function () {
  "use strict";

  const MARGIN = 24;
  const GAP = 22;
  const ZOOM = { least: 0.05, readable: 0.75, most: 2, step: 1.25 };
  // Beyond these, dagre would freeze the page: nodes and edges together, and the columns that all edges cross.
  const MOST = { parts: 2500, crossings: 15000 };

  function isTooLarge(nodes, edges) {
    if (nodes.length + edges.length > MOST.parts) return true;
    const columns = new Map();
    function column(node) {
      if (!columns.has(node)) {
        // Set first, since folded groups can form a cycle.
        columns.set(node, 0);
        columns.set(node, Math.max(0, ...edges.filter((edge) => edge.to === node).map((edge) => column(edge.from) + 1)));
      }
      return columns.get(node);
    }
    return edges.reduce((sum, edge) => sum + Math.abs(column(edge.to) - column(edge.from)), 0) > MOST.crossings;
  }

  function svg(name, attributes) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
    return element;
  }

  // Level at both ends, through the middle of dagre's route.
  function route(from, to, points) {
    const forward = to.x > from.x ? 1 : -1;
    const side = (box, direction, toward) => {
      const reach = Math.max(0, box.height / 2 - 20);
      return { x: box.x + (direction * box.width) / 2, y: box.y + Math.max(-reach, Math.min(reach, (toward.y - box.y) / 3)) };
    };
    const tip = side(to, -forward, points[points.length - 2]);
    const neck = { x: tip.x - 7 * forward, y: tip.y };
    const stops = [side(from, forward, points[1]), ...levels(points.slice(2, -2)), neck];
    const curves = stops.slice(1).map((stop, index) => {
      const last = stops[index];
      // Keeps to its own level until it is clear of the wider boxes in the same column.
      const middle = index === 0 ? points[1].x : index === stops.length - 2 ? points[points.length - 2].x : (last.x + stop.x) / 2;
      const bend = forward * Math.min(Math.abs(middle - last.x), Math.abs(stop.x - middle));
      return `H${middle - bend}C${middle},${last.y} ${middle},${stop.y} ${middle + bend},${stop.y}H${stop.x}`;
    });
    return {
      line: `M${stops[0].x},${stops[0].y}${curves.join("")}`,
      head: `M${tip.x},${tip.y}L${neck.x},${tip.y - 4}v8z`,
    };
  }

  // dagre's points alternate between a column of nodes, where the line must keep to its lane, and the gap after it.
  const levels = (points) => points.filter((point, index) => index % 2 === 0);

  function drawEdge(edge, from, to, points) {
    const { line, head } = route(from, to, points);
    const group = svg("g", { class: `edge ${edge.kind || ""}`, "data-from": edge.from.name, "data-to": edge.to.name });
    group.append(svg("path", { d: line }), svg("path", { d: head, class: "head" }));
    if (edge.title) group.appendChild(svg("title", {})).textContent = edge.title;
    return group;
  }

  // dagre would stack the nodes that have no edge in one tall column.
  function shelve(boxes, top, width) {
    let [x, y, bottom, right] = [MARGIN, top, top, 0];
    for (const box of boxes) {
      if (x > MARGIN && x + box.width > width - MARGIN) [x, y] = [MARGIN, bottom];
      Object.assign(box, { x: x + box.width / 2, y: y + box.height / 2 });
      x += box.width + GAP;
      [bottom, right] = [Math.max(bottom, y + box.height + GAP), Math.max(right, x)];
    }
    return { width: right, height: bottom };
  }

  return class Diagram {
    constructor(figure) {
      this.figure = figure;
      [this.view, this.extent, this.sheet, this.lines] = ["view", "extent", "sheet", "lines"].map((part) => figure.querySelector(`.diagram-${part}`));
      this.scale = 1;
      figure.hidden = false;
      this.enableZoom();
      this.enableDrag();
    }

    // A node is {name, element, parent, open}, where an open one is a frame around those whose parent it is.
    // An edge is {from, to, kind, title}, and gains its `element`. Returns whether it drew them.
    draw(nodes, edges, layout) {
      const tooLarge = isTooLarge(nodes, edges);
      this.figure.querySelector("[data-too-large]").hidden = !tooLarge;
      this.view.hidden = tooLarge;
      if (tooLarge) return false;
      const shown = new Set(nodes.map((node) => node.element));
      for (const element of this.sheet.querySelectorAll(".node")) {
        element.hidden = !shown.has(element);
        element.style.width = element.style.height = "";
      }
      const { boxes, routes } = this.layOut(nodes, edges, layout);
      boxes.forEach(({ x, y, width, height }, { element, open }) => {
        Object.assign(element.style, { left: `${x - width / 2}px`, top: `${y - height / 2}px` });
        if (open) Object.assign(element.style, { width: `${width}px`, height: `${height}px` });
      });
      edges.forEach((edge, index) => (edge.element = drawEdge(edge, boxes.get(edge.from), boxes.get(edge.to), routes[index])));
      this.lines.replaceChildren(...edges.map((edge) => edge.element));
      Object.assign(this.sheet.style, { width: `${this.width}px`, height: `${this.height}px` });
      this.view.style.setProperty("--content", `${this.height}px`);
      this.zoomTo(this.scale);
      this.figure.dataset.drawn = "";
      return true;
    }

    layOut(nodes, edges, layout) {
      const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true });
      graph.setGraph({ rankdir: "LR", marginx: MARGIN, marginy: MARGIN, nodesep: GAP, ...layout });
      const boxes = new Map(nodes.map((node) => [node, { width: node.element.offsetWidth, height: node.element.offsetHeight }]));
      const ends = new Set(edges.flatMap((edge) => [edge.from, edge.to]));
      const isLoose = (node) => !(ends.has(node) || node.open || node.parent);
      // dagre keys plain objects by id, so a task named `constructor` would break it.
      const ids = new Map(nodes.filter((node) => !isLoose(node)).map((node, index) => [node, `n${index}`]));
      ids.forEach((id, node) => graph.setNode(id, boxes.get(node)));
      ids.forEach((id, node) => node.parent && graph.setParent(id, ids.get(node.parent)));
      const labels = edges.map((edge) => ({ weight: edge.weight || 1 }));
      // Backwards, since dagre puts the first of equal nodes at the bottom.
      [...edges.entries()].reverse().forEach(([index, edge]) => graph.setEdge(ids.get(edge.from), ids.get(edge.to), labels[index], `e${index}`));
      if (ids.size) dagre.layout(graph);
      const { width = 0, height = MARGIN } = graph.graph();
      const shelf = shelve(nodes.filter(isLoose).map((node) => boxes.get(node)), height, Math.max(width, this.view.clientWidth));
      [this.width, this.height] = [Math.max(width, shelf.width), shelf.height];
      return { boxes, routes: labels.map((label) => label.points) };
    }

    // Everything if that can be read, and otherwise what is around `element`.
    show(element) {
      this.zoomTo(Math.max(this.fittingScale(), ZOOM.readable));
      if (element) this.centreOn(element);
    }

    centreOn(element) {
      const [box, view] = [element.getBoundingClientRect(), this.view.getBoundingClientRect()];
      this.view.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
    }

    fittingScale() {
      return Math.min(1, (this.view.offsetWidth - 4) / this.width, (this.view.offsetHeight - 4) / this.height);
    }

    // Keeps the point under `pointer`, or else the middle, where it is.
    zoomTo(scale, pointer) {
      const [view, before] = [this.view.getBoundingClientRect(), this.extent.getBoundingClientRect()];
      const { clientX: x, clientY: y } = pointer || { clientX: view.x + view.width / 2, clientY: view.y + view.height / 2 };
      const growth = Math.min(ZOOM.most, Math.max(ZOOM.least, scale)) / this.scale;
      this.scale *= growth;
      this.sheet.style.transform = `scale(${this.scale})`;
      Object.assign(this.extent.style, { width: `${this.width * this.scale}px`, height: `${this.height * this.scale}px` });
      this.figure.dataset.scale = this.scale.toFixed(2);
      const after = this.extent.getBoundingClientRect();
      this.view.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
    }

    enableZoom() {
      const zooms = {
        in: () => this.zoomTo(this.scale * ZOOM.step),
        out: () => this.zoomTo(this.scale / ZOOM.step),
        fit: () => this.zoomTo(this.fittingScale()),
      };
      this.figure.querySelectorAll("[data-zoom]").forEach((button) => button.addEventListener("click", zooms[button.dataset.zoom]));
      this.view.addEventListener("keydown", (event) => {
        const zoom = { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.fit }[event.key];
        if (zoom && !event.ctrlKey && !event.metaKey) zoom();
      });
      // A pinch on a touchpad arrives as the wheel with Ctrl.
      this.view.addEventListener("wheel", (event) => {
        if (!event.ctrlKey) return;
        event.preventDefault();
        this.zoomTo(this.scale * Math.exp(-event.deltaY / 400), event);
      }, { passive: false });
    }

    enableDrag() {
      let last;
      this.view.addEventListener("pointerdown", (event) => {
        const onScrollbar = event.target === this.view && (event.offsetX >= this.view.clientWidth || event.offsetY >= this.view.clientHeight);
        if (event.pointerType !== "mouse" || event.button !== 0 || onScrollbar || event.target.closest("a, button")) return;
        this.view.setPointerCapture(event.pointerId);
        last = event;
      });
      this.view.addEventListener("pointermove", (event) => {
        if (!this.view.hasPointerCapture(event.pointerId)) return;
        this.view.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY);
        last = event;
      });
    }
  };
})();
