// The page's behaviour: figures that follow its width, the long table, and the copy button.

const ROWS_AT_ONCE = 100;
const panelOf = new WeakMap();
const widthOf = new WeakMap();

function show(figure, panel) {
  panelOf.set(figure, panel);
  widthOf.set(figure, figure.clientWidth);
  drawPanel(figure, panel);
}

// A filter on numbers is a list of bounds; on text it is a part to find, or =whole, or !=whole.
function parseFilter({ texts, numbers }, query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return () => true;
  if (!numbers) {
    const [, sign, whole] = wanted.match(/^(!?=)?\s*(.*)$/);
    return (row) => (sign ? (texts[row].toLowerCase() === whole) === (sign === "=") : texts[row].toLowerCase().includes(whole));
  }
  const bounds = [...wanted.replaceAll(",", ".").matchAll(/([<>!]?=?)\s*([^\s<>=!]+)/g)];
  return (row) =>
    bounds.every(([, sign, text]) => {
      const [value, bound] = [numbers[row] ?? NaN, Number(text)];
      const equal = value === bound || Number(texts[row]) === bound;
      return { "<": value < bound, "<=": value <= bound, ">": value > bound, ">=": value >= bound, "!=": !equal }[sign] ?? equal;
    });
}

// Missing numbers come last in either direction.
function comparison({ texts, numbers }, sign) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  if (!numbers) return (a, b) => sign * compare(texts[a], texts[b]);
  return (a, b) => (numbers[a] === null) - (numbers[b] === null) || sign * (numbers[a] - numbers[b]);
}

function startBrowser({ columns, rows }) {
  const scroller = document.getElementById("rows");
  const body = scroller.querySelector("tbody");
  const headings = [...scroller.querySelectorAll("th")];
  const [title, text, figures] = document.getElementById("chosen").children;
  const order = rows.map((_, row) => row);
  let [visible, chosen] = [order, 0];

  function extendTo(count) {
    for (const row of visible.slice(body.rows.length, count)) {
      const line = html(body, "tr");
      for (const { texts, numbers } of columns) html(line, "td", texts[row], numbers ? "number" : "");
    }
  }

  function choose(position) {
    chosen = visible[position];
    extendTo(position + ROWS_AT_ONCE);
    body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    body.rows[position]?.setAttribute("aria-selected", "true");
    const row = rows[chosen] ?? { title: "No row passes the filters.", text: "", panels: [] };
    [title.textContent, text.textContent, figures.dataset.count] = [row.title, row.text, row.panels.length];
    figures.replaceChildren();
    // A figure's width depends on its neighbours, so all are placed before any is drawn.
    row.panels.map(() => html(figures, "figure")).forEach((figure, i) => show(figure, row.panels[i]));
  }

  function refresh() {
    const filters = columns.map((column, i) => parseFilter(column, headings[i].querySelector("input").value));
    visible = order.filter((row) => filters.every((passes) => passes(row)));
    document.getElementById("shown").value = `${visible.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    body.replaceChildren();
    scroller.scrollTop = 0;
    choose(0);
  }

  headings.forEach((heading, i) => {
    heading.querySelector("input").oninput = refresh;
    heading.querySelector("button").onclick = () => {
      const ascending = heading.ariaSort !== "ascending";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = ascending ? "ascending" : "descending";
      order.sort(comparison(columns[i], ascending ? 1 : -1));
      refresh();
    };
  });
  body.onclick = (event) => choose(event.target.closest("tr").sectionRowIndex);
  scroller.onscroll = () => {
    if (scroller.scrollHeight - scroller.scrollTop < 3 * scroller.clientHeight) extendTo(body.rows.length + ROWS_AT_ONCE);
  };
  scroller.onkeydown = (event) => {
    const position = visible.indexOf(chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!(position in visible)) return;
    event.preventDefault();
    choose(position);
    body.rows[position].scrollIntoView({ block: "nearest" });
  };
  refresh();
}

document.querySelectorAll("[data-figure]").forEach((figure, i) => show(figure, data.figures[i]));
if (data.browser) startBrowser(data.browser);

addEventListener("resize", () => {
  for (const figure of document.querySelectorAll("figure")) {
    if (figure.clientWidth !== widthOf.get(figure)) show(figure, panelOf.get(figure));
  }
});

document.getElementById("copy")?.addEventListener("click", async ({ target }) => {
  const prose = document.querySelector(".prose");
  // The text stays selected, so it can be copied by hand where the clipboard is barred.
  getSelection().selectAllChildren(prose);
  await navigator.clipboard.writeText(prose.innerText);
  target.textContent = "Copied";
});
