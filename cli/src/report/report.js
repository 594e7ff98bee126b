// Draws the map, the cards, a node's panel and the search. Users' text only ever becomes text nodes.
"use strict";

/**
 * @typedef {{amounts: number[], cards?: number[], used: boolean}} Load
 * @typedef {{name: string, labels: number[][], notes: string[], added: boolean, offered: number[],
 *   before: Load, staying: Load, after: Load, stranded: number[]}} Host
 * @typedef {[name: string, namespace: number, size: number, from: number, to: number, wave: number,
 *   reason: number]} Pod
 * @typedef {{resources: {name: string, unit: string}[], texts: string[], sizes: number[][],
 *   nodes: Host[], pods: Pod[]}} PlanData
 * @typedef {"before" | "after"} Side
 */
{
  const MOST_GROUPS = 40;
  const MOST_RESULTS = 40;
  const MOST_NAMED_BOXES = 60;
  const MOST_CARDS = 64;

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
  /** @type {PlanData} */
  const { resources, texts, sizes, nodes, pods } = JSON.parse(byId("data").textContent ?? "");
  const detail = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

  /** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
  const make = (tag, className, ...children) => {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  };

  /** @type {(tag: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
  const draw = (tag, attributes, text = "") => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.textContent = text;
    return element;
  };

  /** @type {(className: string, text: string, onclick: () => void) => HTMLElement} */
  const button = (className, text, onclick) => Object.assign(make("button", className, text), { onclick });
  /** @type {(tag: string, cells: (Node | string)[]) => HTMLElement} */
  const row = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const digits = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
  /** @type {(many: number, noun: string) => string} */
  const count = (many, noun) => `${digits.format(many)} ${noun}${many === 1 ? "" : "s"}`;
  /** @type {(part: number, whole: number) => string} */
  const percent = (part, whole) => (whole ? `${Math.floor((100 * part) / whole)}%` : "none");
  /** @param {Pod} pod */
  const podName = (pod) => `${texts[pod[1]]}/${pod[0]}`;
  /** @type {(at: number, pod?: Pod) => HTMLElement} */
  const nodeLink = (at, pod) => button("link", nodes[at].name, () => visit(nodes[at].name, pod));

  /** @type {(column: number, value: number) => string} */
  const amount = (column, value) => {
    const { unit } = resources[column];
    if (unit === "whole") return digits.format(value);
    if (unit === "millicores" && value > 0 && value < 1000) return `${value}m`;
    if (unit !== "bytes") return digits.format(value / 1000);
    const power = Math.min(6, Math.floor(Math.log2(Math.max(value, 1)) / 10));
    return digits.format(value / 1024 ** power) + ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][power];
  };

  /** @type {<T, K>(items: T[], key: (item: T) => K) => [K, T[]][]} */
  const groupBy = (items, key) => {
    const groups = new Map();
    for (const item of items) {
      const name = key(item);
      if (groups.has(name)) groups.get(name).push(item);
      else groups.set(name, [item]);
    }
    return [...groups];
  };

  /**
   * Fills `list` a page at a time, and returns it with the button that adds the next page.
   * @type {<T>(list: HTMLElement, items: T[], page: number, render: (item: T) => Node) => HTMLElement}
   */
  const paged = (list, items, page, render) => {
    let shown = 0;
    const showMore = () => {
      list.append(...items.slice(shown, shown + page).map(render));
      shown += page;
      more.hidden = shown >= items.length;
      more.textContent = `Show more (${digits.format(items.length - shown)} left)`;
      page = Math.min(page * 2, 2000);
    };
    const more = button("more", "", showMore);
    more.addEventListener("unfold", () => {
      while (!more.hidden) showMore();
    });
    showMore();
    return make("div", "scroll", list, more);
  };

  /** @type {(className: string, side: "width" | "height", share: number) => HTMLElement} */
  const segment = (className, side, share) => {
    const part = make("span", className);
    part.style[side] = `${100 * Math.min(1, Math.max(0, share || 0))}%`;
    return part;
  };

  // The map.

  /** @type {(node: Host, side: Side, column: number) => number} */
  const share = (node, side, column) => node[side].amounts[column] / node.offered[column] || 0;

  /** The chosen resource, or else the node's fullest. @type {(node: Host, side: Side) => number} */
  const shownColumn = (node, side) => {
    const chosen = Number(byId("resource").value);
    if (chosen >= 0) return chosen;
    const shares = resources.map((_, column) => (node.offered[column] ? share(node, side, column) : 0));
    return Math.max(0, shares.indexOf(Math.max(...shares)));
  };

  /** What tells a node from the others: cloud names differ only at the start of their first label. @param {Host} node */
  const shortName = (node) => {
    const first = node.name.split(/\.(?!\d)/)[0];
    return first.length > 16 ? `…${first.slice(-15)}` : first;
  };

  /** @type {(members: Host[], side: Side, width: number) => SVGElement} */
  const drawBoxes = (members, side, width) => {
    const named = nodes.length <= MOST_NAMED_BOXES;
    const pitch = Math.max(8, Math.min(28, Math.floor(Math.sqrt((width * 420) / nodes.length))));
    const across = Math.max(1, Math.floor(width / (named ? 140 : pitch)));
    const [stepX, stepY] = named ? [Math.floor(width / across), 62] : [pitch, Math.round(pitch * 1.25)];
    const [top, gap] = named ? [16, 8] : [0, pitch > 12 ? 3 : 1];
    const [w, h] = [stepX - gap, stepY - gap - top];
    const height = Math.ceil(members.length / across) * stepY;
    const svg = draw("svg", { width, height, viewBox: `0 0 ${width} ${height}`, tabindex: 0, role: "application", "aria-label": `${count(members.length, "node")} ${side}` });
    // One path for each state keeps thousands of nodes quick.
    const paths = { free: "", empty: "", stays: "", arrives: "", leaves: "", mark: "" };
    members.forEach((node, at) => {
      const [x, y] = [(at % across) * stepX, Math.floor(at / across) * stepY + top];
      const column = shownColumn(node, side);
      /** @param {Load} load */
      const level = (load) => h * Math.min(1, load.amounts[column] / node.offered[column] || 0);
      /** @type {(low: number, high: number) => string} */
      const band = (low, high) => (high > low ? `M${x} ${y + h - low}h${w}V${y + h - high}h${-w}z` : "");
      if (node[side].used) paths.free += band(0, h);
      else paths.empty += `M${x + 0.5} ${y + 0.5}h${w - 1}v${h - 1}h${1 - w}z`;
      paths.stays += band(0, level(node.staying));
      paths[side === "after" ? "arrives" : "leaves"] += band(level(node.staying), level(node[side]));
      const [midX, midY, arm] = [x + w / 2, y + h / 2, Math.min(7, w / 3)];
      if (node.added) paths.mark += `M${midX - arm} ${midY}h${2 * arm}M${midX} ${midY - arm}v${2 * arm}`;
      if (side === "after" && node.before.used && !node.after.used) {
        paths.mark += `M${midX - arm} ${midY - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
      }
      if (!named) return;
      const load = percent(node[side].amounts[column], node.offered[column]);
      svg.append(draw("text", { x, y: y - 4 }, shortName(node)), draw("text", { x: x + w, y: y - 4, class: "share" }, load));
    });
    svg.append(...Object.entries(paths).map(([state, d]) => draw("path", { class: state, d })));

    /** @param {MouseEvent} event */
    const nodeAt = (event) => {
      const frame = svg.getBoundingClientRect();
      const x = Math.floor((event.clientX - frame.left) / stepX);
      return x < across ? members[Math.floor((event.clientY - frame.top) / stepY) * across + x] : undefined;
    };
    svg.onmousemove = (event) => showTip(nodeAt(event), event.clientX, event.clientY);
    svg.onmouseleave = () => showTip(undefined, 0, 0);
    svg.onclick = (event) => {
      const node = nodeAt(event);
      if (node) visit(node.name);
    };

    const cursor = svg.appendChild(draw("rect", { class: "cursor", width: w, height: h }));
    let chosen = 0;
    /** @param {number} at */
    const choose = (at) => {
      chosen = Math.max(0, Math.min(members.length - 1, at));
      cursor.setAttribute("x", String((chosen % across) * stepX));
      cursor.setAttribute("y", String(Math.floor(chosen / across) * stepY + top));
      cursor.scrollIntoView({ block: "nearest" });
      const { left, bottom } = cursor.getBoundingClientRect();
      showTip(members[chosen], left, bottom - 10);
    };
    svg.addEventListener("focus", () => svg.matches(":focus-visible") && choose(chosen));
    svg.addEventListener("blur", () => showTip(undefined, 0, 0));
    svg.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across, Home: -Infinity, End: Infinity }[event.key];
      if (step && !event.altKey) choose(chosen + step);
      else if (event.key === "Enter" || event.key === " ") visit(members[chosen].name);
      else return;
      event.preventDefault();
    };
    return svg;
  };

  /** @type {(node: Host | undefined, x: number, y: number) => void} */
  const showTip = (node, x, y) => {
    const tip = byId("tip");
    tip.hidden = !node;
    if (!node) return;
    const lines = resources.flatMap(({ name }, column) => {
      const [before, after] = [node.before, node.after].map((load) => percent(load.amounts[column], node.offered[column]));
      return node.offered[column] ? [`${name}: ${before} → ${after}`] : [];
    });
    tip.textContent = [node.name, ...lines].join("\n");
    tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(y + 14, innerHeight - tip.offsetHeight)}px`;
  };

  /** @param {Host} node */
  const strandedShare = (node) => {
    const chosen = Number(byId("resource").value);
    const shares = node.stranded.map((stranded, column) => stranded / node.offered[column] || 0);
    return chosen >= 0 ? shares[chosen] : Math.max(...shares);
  };

  const drawMap = () => {
    const [map, key, order] = [byId("boxes"), Number(byId("group").value), byId("order").value];
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    /** @param {Host} node */
    const weight = (node) => {
      if (order !== "before" && order !== "after") return order === "stranded" ? strandedShare(node) : 0;
      const inUse = 2 * Number(node[order].used) + Number(node.before.used && node.after.used);
      const other = order === "after" ? "before" : "after";
      return 100 * inUse + share(node, order, shownColumn(node, order)) + share(node, other, shownColumn(node, other)) / 50;
    };
    const weighed = nodes.map((node) => ({ node, weight: weight(node) }));
    weighed.sort((a, b) => Number(a.node.added) - Number(b.node.added) || b.weight - a.weight || byName(a.node.name, b.node.name));
    /** @param {Host} node */
    const valueOf = (node) => texts[node.labels.find((label) => label[0] === key)?.[1] ?? -1] ?? "(no such label)";
    const groups = groupBy(weighed.map(({ node }) => node), (node) => (key < 0 ? "All nodes" : valueOf(node) || "(empty)"));
    groups.sort((a, b) => byName(a[0], b[0]));
    if (groups.length > MOST_GROUPS) {
      const rest = groups.splice(MOST_GROUPS);
      groups.push([count(rest.length, "other value"), rest.flatMap((group) => group[1])]);
    }
    const width = Math.floor((map.clientWidth - 24) / 2);
    /** @type {Side[]} */
    const sides = ["before", "after"];
    map.replaceChildren(...groups.flatMap(([title, members]) => sides.map((side) => {
      const present = members.filter((node) => side === "after" || !node.added);
      const used = present.filter((node) => node[side].used).length;
      const note = make("span", "faint", ` ${side}: ${digits.format(used)} of ${digits.format(present.length)} in use`);
      return make("div", "", make("h3", "", title, note), present.length ? drawBoxes(present, side, width) : "");
    })));
  };

  const setUpMap = () => {
    byId("resource").append(new Option("each node's fullest", "-1"), ...resources.map(({ name }, at) => new Option(name, String(at))));
    const keys = groupBy(nodes.flatMap((node) => node.labels), (label) => label[0]).map(([key, labels]) => {
      return { key, values: new Set(labels.map((label) => label[1])).size };
    });
    keys.sort((a, b) => texts[a.key].localeCompare(texts[b.key]));
    const telling = keys.find(({ key, values }) => /instance-type$|pool|zone$/.test(texts[key]) && values > 1 && values <= 12);
    const options = keys.map(({ key, values }) => new Option(`${texts[key]} (${values})`, String(key), false, key === telling?.key));
    byId("group").append(new Option("nothing", "-1"));
    for (const option of options) byId("group").append(option);
    for (const id of ["resource", "group", "order"]) byId(id).onchange = drawMap;
    let drawnAt = byId("boxes").clientWidth;
    drawMap();
    new ResizeObserver(() => {
      if (drawnAt !== byId("boxes").clientWidth) drawMap();
      drawnAt = byId("boxes").clientWidth;
    }).observe(byId("boxes"));
  };

  // GPUs.

  /** Thousandths of each card. @type {(node: Host, load: Load) => number[]} */
  const cardsOf = (node, load) => {
    const column = resources.findIndex(({ name }, at) => name.endsWith("/gpu") && node.offered[at] > 0);
    const length = Math.min(MOST_CARDS, node.offered[column] ?? 0);
    return load.cards ?? Array.from({ length }, (_, card) => (card < load.amounts[column] ? 1000 : 0));
  };

  /** @param {Host} node */
  const drawCards = (node) => {
    const staying = cardsOf(node, node.staying);
    return make("div", "cards", ...cardsOf(node, node.after).map((taken, card) => {
      const parts = [segment("stays", "height", staying[card] / 1000), segment("arrives", "height", (taken - staying[card]) / 1000)];
      const box = make("div", "", make("div", "card free", ...parts), taken ? percent(taken, 1000) : "free");
      return Object.assign(box, { title: `card ${card}` });
    }));
  };

  const setUpGpus = () => {
    const racks = nodes.map((node, at) => ({ at, after: cardsOf(node, node.after), before: cardsOf(node, node.before) }));
    const changed = racks.filter(({ before, after }) => String(before) !== String(after));
    const others = racks.filter(({ before, after }) => after.length > 0 && String(before) === String(after));
    byId("racks").append(paged(make("div", "racks"), changed.concat(others), 24, ({ at }) => {
      return make("div", "", nodeLink(at), drawCards(nodes[at]));
    }));
  };

  // One node's pods, and the search.

  /** What the plan does with a pod. @param {Pod} pod */
  const fate = (pod) => {
    const [, , , from, to, wave, reason] = pod;
    if (from < 0 && to < 0 && !texts[reason]) return make("span", "faint", "pending, and no part of this plan");
    if (from < 0 && to < 0) return make("span", "", make("b", "warn", "unplaced "), texts[reason]);
    if (from === to) return make("span", "faint", "stays on ", nodeLink(to, pod));
    if (from < 0) return make("span", "", "placed on ", nodeLink(to, pod));
    if (to < 0) return make("span", "bad", "evicted from ", nodeLink(from, pod), ` in wave ${wave}`);
    return make("span", "", "moves from ", nodeLink(from, pod), " to ", nodeLink(to, pod), ` in wave ${wave}`);
  };

  /** @type {(node: Host, found?: Pod) => void} */
  const showNode = (node, found) => {
    const at = nodes.indexOf(node);
    const loads = resources.flatMap(({ name }, column) => {
      const [offered, stays, after] = [node.offered, node.staying.amounts, node.after.amounts].map((all) => all[column]);
      const parts = { stays, arrives: after - stays, stranded: node.stranded[column] };
      const bar = make("div", "bar free", ...Object.entries(parts).map(([state, part]) => segment(state, "width", part / offered)));
      const figures = [node.before.amounts[column], after, offered].map((value) => amount(column, value));
      return offered ? [row("td", [name, ...figures, bar])] : [];
    });
    /** @param {Pod} pod */
    const rank = (pod) => (pod === found ? 0 : 1 + Number(pod[3] === pod[4]));
    const tenants = pods.filter((pod) => pod[3] === at || pod[4] === at);
    tenants.sort((a, b) => rank(a) - rank(b));
    const list = paged(make("table", "tenants"), tenants, 120, (pod) => {
      const asked = sizes[pod[2]].flatMap((value, column) => {
        const { name } = resources[column];
        return value && node.offered[column] && name !== "pods" ? [`${name} ${amount(column, value)}`] : [];
      });
      const name = make("span", pod === found ? "found" : "", podName(pod));
      return row("td", [make("div", "", name, make("div", "faint", asked.join(", "))), fate(pod)]);
    });
    detail.replaceChildren(make("div", "",
      make("div", "controls", make("h2", "", node.name), button("", "Close", () => detail.close())),
      ...node.notes.map((note) => make("p", "", note)),
      make("div", "scroll", make("table", "", row("th", ["Resource", "Before", "After", "Allocatable", ""]), ...loads)),
      drawCards(node),
      make("h3", "", count(tenants.length, "pod")),
      list,
      make("h3", "", "Labels"),
      make("ul", "", ...node.labels.map(([key, value]) => make("li", "", `${texts[key]}=${texts[value]}`))),
    ));
    byId("tip").hidden = true;
    if (!detail.open) detail.showModal();
  };

  // The address names the node whose panel is open, so Back closes it and a link can open it.

  /** @type {(node: string, pod?: Pod) => void} */
  const visit = (node, pod) => {
    const address = new URLSearchParams(pod ? { node, pod: podName(pod) } : { node });
    history.pushState((history.state ?? 0) + 1, "", `#${address}`);
    followAddress();
  };

  const followAddress = () => {
    const address = new URLSearchParams(location.hash.slice(1));
    const node = nodes.find(({ name }) => name === address.get("node"));
    if (node) showNode(node, pods.find((pod) => address.has("pod") && podName(pod) === address.get("pod")));
    else detail.close();
  };

  const setUpPanel = () => {
    detail.onclick = (event) => {
      if (event.target === detail) detail.close();
    };
    detail.onclose = () => {
      if (history.state) history.go(-history.state);
      else if (location.hash.startsWith("#node=")) history.replaceState(null, "", "#");
    };
    addEventListener("popstate", followAddress);
    addEventListener("click", ({ target }) => {
      if (target instanceof HTMLElement && target.matches(".node")) visit(target.textContent ?? "");
    });
    followAddress();
  };

  const setUpSearch = () => {
    const [search, results] = [byId("search"), byId("results")];
    /** @type {string[] | undefined} */
    let podNames;
    search.oninput = search.onfocus = () => {
      const wanted = search.value.trim().toLowerCase();
      results.hidden = !wanted;
      if (!wanted) return;
      const names = (podNames ??= pods.map((pod) => podName(pod).toLowerCase()));
      const hosts = [...nodes.keys()].filter((at) => nodes[at].name.toLowerCase().includes(wanted));
      const tenants = pods.filter((_, at) => names[at].includes(wanted));
      const rows = [
        ...hosts.slice(0, MOST_RESULTS).map((at) => row("td", [nodeLink(at), nodes[at].after.used ? "node in use" : "unused node"])),
        ...tenants.slice(0, MOST_RESULTS).map((pod) => row("td", [podName(pod), fate(pod)])),
      ];
      const cut = rows.length < hosts.length + tenants.length ? "; type more to narrow them" : "";
      const found = `${count(hosts.length, "node")} and ${count(tenants.length, "pod")}${cut}`;
      results.replaceChildren(make("p", "faint", found), make("table", "", ...rows));
    };
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") results.hidden = true;
    });
    addEventListener("click", (event) => {
      if (event.target !== search) results.hidden = true;
    });
    // `plan.html#find=name` links to a search.
    search.value = new URLSearchParams(location.hash.slice(1)).get("find") ?? "";
    search.dispatchEvent(new Event("input"));
  };

  addEventListener("beforeprint", () => {
    for (const more of document.querySelectorAll("main .more")) more.dispatchEvent(new Event("unfold"));
  });
  setUpMap();
  if (byId("racks")) setUpGpus();
  setUpPanel();
  setUpSearch();
}
