// What all pages share: the document, elements, numbers and tables. Users' text only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// Attributes named on... are listeners. Children may be nested arrays; those that are null or false are left out.
function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith("on"))
            node.addEventListener(name.slice(2), value);
        else if (value != null)
            node.setAttribute(name, value);
    }
    node.append(...children.flat(Infinity).filter(child => child != null && child !== false));
    return node;
}

const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const remark = (...children) => element("p", {class: "faint"}, children);

// Appends a section to the page and a link to it to the menu.
function section(title, ...children) {
    const id = title.toLowerCase().replace(/\W+/g, "-");
    document.querySelector("nav").append(element("a", {href: "#" + id}, title));
    return document.querySelector("main").appendChild(element("section", {id}, element("h2", {}, title), children));
}

function withUnit(value, units) {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++)
        value /= 1000;
    return `${value.toFixed(Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

const format = {
    seconds: value => Math.abs(value) < 5e-12 ? "0" : withUnit(value * 1e9, ["ns", "µs", "ms", "s"]),
    bytes: value =>
        Math.abs(value) < 1000 ? `${Math.round(value)} B` : withUnit(value / 1000, ["kB", "MB", "GB", "TB"]),
    count: value => Math.round(value).toLocaleString("en-US"),
    number: value => Math.abs(value) >= 1e7 ? value.toExponential(2) :
        String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4))),
    percent: fraction => `${(100 * fraction).toFixed(1)}%`,
    place: ({file, line}) => file && line ? `${file.split("/").pop()}:${line}` : "",
};

const seriesColor = index => `var(--series-${index % 8})`;

// Both take pairs: [label, value] and [label, colour].
const tiles = pairs =>
    element("div", {class: "tiles"}, pairs.map(([label, value]) => element("div", {}, element("b", {}, value), label)));
const legend = pairs => element("div", {class: "legend"}, pairs.map(([label, color]) =>
    element("span", {title: label}, element("i", {style: `background: ${color}`}), label)));

// Shows what `describe(x, y)` returns beside the pointer. x and y run from 0 to 1 across the node.
function withTip(node, describe) {
    const tip = document.getElementById("tip") ?? document.body.appendChild(element("div", {id: "tip", hidden: ""}));
    return fill(node, {
        onpointerleave: () => tip.hidden = true,
        onpointermove: event => {
            const box = node.getBoundingClientRect();
            tip.textContent = describe((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
            tip.hidden = !tip.textContent;
            tip.style.left = "0"; // so that its width is not limited by where it was
            tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
            tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
        },
    }, []);
}

// A table that sorts by any column, and gets a filter when it is long. Rows start in the order given.
// A column is {title, value, format, bar, whole}:
//   value   a key of the row, or a function of it. It is what sorts. A column without any value is left out.
//   format  (value, row) => text or an element. A column without one holds text, and is aligned left.
//   bar     true to draw each value's share of the largest behind it
//   whole   true to wrap a long text, and not cut it
// `details(row)` may give an element, which a click on the row shows.
function table(rows, allColumns, {details, shown = 15} = {}) {
    const valueOf = (column, row) => typeof column.value === "function" ? column.value(row) : row[column.value];
    const columns = allColumns.filter(column => rows.some(row => (valueOf(column, row) ?? "") !== ""));
    const largest = columns.map(column =>
        column.bar && rows.reduce((most, row) => Math.max(most, Math.abs(valueOf(column, row) ?? 0)), 0));
    const body = element("tbody"), status = element("span", {class: "faint"});
    const filter = element("input", {type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: draw});
    const more = element("button", {onclick: () => { shown *= 4; draw(); }}, "Show more");
    let sorted = rows;

    function cell(row, column, index) {
        const value = valueOf(column, row);
        if (!column.format)
            return element("td", {class: column.whole ? "text whole" : "text", title: value}, value);
        const bar = largest[index] ? {class: "bar", style: `--share: ${100 * Math.abs(value) / largest[index]}%`} : {};
        return element("td", bar, value == null ? "" : column.format(value, row));
    }

    function line(row) {
        const node = element("tr", {}, columns.map((column, index) => cell(row, column, index)));
        const content = details?.(row);
        if (!content)
            return node;
        const panel = element("tr", {class: "details"}, element("td", {colspan: columns.length}, content));
        const toggle = () => {
            panel.isConnected ? panel.remove() : node.after(panel);
            node.setAttribute("aria-expanded", panel.isConnected);
        };
        return fill(node, {class: "opens", tabindex: 0, onclick: toggle,
                           onkeydown: event => event.key === "Enter" && toggle()}, []);
    }

    function draw() {
        const wanted = filter.value.toLowerCase();
        const matching = sorted.filter(row => !wanted || columns.some(column =>
            !column.format && String(valueOf(column, row) ?? "").toLowerCase().includes(wanted)));
        body.replaceChildren(...matching.slice(0, shown).map(line));
        more.hidden = matching.length <= shown;
        status.textContent = `${format.count(Math.min(shown, matching.length))} of ${format.count(matching.length)}`;
    }

    function sortBy(column, heading) {
        const before = heading.getAttribute("aria-sort"), falling = before ? before === "ascending" : !!column.format;
        headings.forEach(other => other.removeAttribute("aria-sort"));
        heading.setAttribute("aria-sort", falling ? "descending" : "ascending");
        const collator = new Intl.Collator("en", {numeric: true});
        sorted = [...rows].sort((first, second) => {
            const a = valueOf(column, first), b = valueOf(column, second);
            if (a == null || b == null)
                return (a == null) - (b == null);
            return (typeof a === "number" ? a - b : collator.compare(a, b)) * (falling ? -1 : 1);
        });
        draw();
    }

    const headings = columns.map(column => element(
        "th", {class: column.format ? null : "text", onclick: event => sortBy(column, event.currentTarget)},
        element("button", {}, column.title)));
    draw();
    return element("div", {},
        element("div", {class: "scrolls"},
            element("table", {}, element("thead", {}, element("tr", {}, headings)), body)),
        rows.length > shown && element("div", {class: "controls"}, filter, status, more));
}
