// Opens, filters and sorts the tables of every page, and prints them whole.
"use strict";

for (const listing of document.querySelectorAll(".listing")) {
  const body = /** @type {HTMLTableSectionElement} */ (listing.querySelector("tbody"));
  const filter = listing.querySelector("input");
  const more = /** @type {HTMLElement | null} */ (listing.querySelector(".more"));
  const rows = [...body.rows, ...(listing.querySelector("template")?.content.querySelectorAll("tr") ?? [])];
  let most = body.rows.length;

  /** @type {(limit: number, words: string[]) => void} */
  const show = (limit, words) => {
    /** @param {HTMLTableRowElement} row */
    const matches = (row) => words.every((word) => [...row.cells].some((cell) => cell.textContent?.toLowerCase().includes(word)));
    const found = rows.filter(matches);
    body.replaceChildren();
    for (const row of found.slice(0, limit)) body.append(row);
    if (!more) return;
    more.hidden = limit >= found.length;
    more.textContent = `Show more (${(found.length - limit).toLocaleString("en")} left)`;
  };
  const refresh = () => show(most, filter?.value.toLowerCase().match(/\S+/g) ?? []);

  filter?.addEventListener("input", refresh);
  more?.addEventListener("click", () => {
    most += Math.min(2000, 30 * most);
    refresh();
  });
  addEventListener("beforeprint", () => show(Infinity, []));
  addEventListener("afterprint", refresh);

  const titles = [...listing.querySelectorAll("th")];
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  for (const [column, title] of rows.length > 1 ? titles.entries() : []) {
    /** @param {HTMLTableRowElement} row */
    const text = (row) => row.cells[column].textContent?.replaceAll(",", "") ?? "";
    /** An amount such as `1.5`, `250m` or `14Gi`. @param {string} cell */
    const value = (cell) => {
      const power = "KMGTPE".indexOf(cell.match(/\d(.)i$/)?.[1] ?? "none") + 1;
      return (Number.parseFloat(cell) || 0) * (/\dm$/.test(cell) ? 0.001 : 1024 ** power);
    };
    const isNumber = title.classList.contains("number");
    const sorter = Object.assign(document.createElement("button"), { className: "link", textContent: title.textContent });
    sorter.onclick = () => {
      const descends = title.ariaSort ? title.ariaSort === "ascending" : isNumber;
      for (const other of titles) other.ariaSort = null;
      title.ariaSort = descends ? "descending" : "ascending";
      rows.sort((a, b) => (descends ? -1 : 1) * (isNumber ? value(text(a)) - value(text(b)) : byName(text(a), text(b))));
      refresh();
    };
    title.replaceChildren(sorter);
  }
  if (more) refresh();
}
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
