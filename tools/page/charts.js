// The pictures of the report's page: flame graph, timeline, balance and communication matrix.
"use strict";

const grey = "#b4bcc6";
const isUsers = kind => ["function", "loop", "user", "sampled", "callers"].includes(kind);

// The user's code is cool and the programming models are warm. A region has one colour in all pictures, and
// those that take the most time lie far apart.
const colorOf = (() => {
    const known = new Map(), counts = [0, 0];
    return ({name, kind}) => {
        const key = name.slice(0, 100), own = isUsers(kind); // the timeline has only the start of a name
        if (!known.has(key)) {
            const turn = counts[+own]++, spread = turn * 0.382 % 1;
            const hue = own ? 85 + (130 + 200 * spread) % 200 : 68 * spread - 12;
            const lightness = [62, 54, 74, 67][turn % 4] + (hue > 220 ? 10 : 0); // blue looks darker
            known.set(key, `hsl(${hue} ${own ? 55 : 82}% ${lightness}%)`);
        }
        return known.get(key);
    };
})();
[...data.regions].sort((a, b) => b.exclusive_s - a.exclusive_s).forEach(colorOf);

function threadName({rank, thread, device}) {
    const own = `${device ? "stream" : "thread"} ${thread}`;
    return data.ranks < 2 ? own : thread ? `rank ${rank}, ${own}` : `rank ${rank}`;
}

// Labels are [fraction, text], down the side and along the foot.
function chart(picture, side, foot) {
    const labels = (name, edge, list) => element("div", {class: name},
        list.map(([fraction, text]) => element("span", {style: `${edge}: ${100 * fraction}%`}, text)));
    return element("div", {class: "chart"}, labels("side", "top", side), picture, labels("foot", "left", foot));
}

// Labels for the middles of `count` equal parts, at most `most` of them.
function partLabels(count, most, text) {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(count / most)));
    return Array.from({length: Math.ceil(count / step)}, (_, i) => [(i * step + 0.5) / count, text(i * step)]);
}

function secondsLabels(from, to) {
    const show = tick => to - from > to / 20 ? format.seconds(tick) : `${+tick.toPrecision(9)} s`;
    return ticksBetween(from, to, 8).map(tick => [(tick - from) / (to - from), show(tick)]).filter(([at]) => at < 0.98);
}

const partAt = (fraction, count) => Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
const shortName = thread => threadName(thread).replace(/, \w+ /, ".");

// Pixels whose `color(x, y)` is null stay clear.
function bitmap(width, height, color, attributes) {
    const canvas = element("canvas", {width, height, role: "img", ...attributes}), pen = canvas.getContext("2d");
    for (let y = 0; y < height; y++)
        for (let x = 0, end; x < width; x = end) {
            const here = color(x, y);
            for (end = x + 1; end < width && color(end, y) === here;)
                end++;
            pen.fillStyle = here ?? "transparent";
            pen.fillRect(x, y, end - x, 1);
        }
    return canvas;
}

// `paths` are in the order of a walk from the top, and the widest of siblings comes first.
function flameGraph(paths) {
    const root = {name: "all", depth: -1, inclusive_s: data.total_s, exclusive_s: 0, start: 0, filled: 0};
    const stack = [root];
    const frames = [root, ...paths.map(path => {
        const parent = stack[path.depth], frame = {...path, start: parent.start + parent.filled, filled: 0, parent};
        parent.filled += path.inclusive_s;
        return stack[path.depth + 1] = frame;
    })];
    const picture = element("div", {class: "flame"});
    const search = element("input", {type: "search", placeholder: "Highlight", "aria-label": "Highlight",
                                     oninput: draw});
    let focus = root;

    const describe = frame => `${frame.name}\n${frame.estimated ? "~" : ""}${format.seconds(frame.inclusive_s)}, ` +
        `${format.percent(frame.inclusive_s / root.inclusive_s)} of all` + (!frame.kind ? "" :
        `\n${format.seconds(frame.exclusive_s)} in itself, ${format.count(frame.calls)} calls`);

    function draw() {
        const shown = new Set([focus]), wanted = search.value.toLowerCase();
        const isVisible = seconds => seconds > focus.inclusive_s / 600, covered = new Map();
        for (const frame of frames)
            if (shown.has(frame.parent) && isVisible(frame.inclusive_s)) {
                shown.add(frame);
                covered.set(frame.parent, (covered.get(frame.parent) ?? 0) + frame.inclusive_s);
            }
        // Callees that are too narrow, or not in the page, would otherwise look like their caller's own time.
        for (const parent of [...shown]) {
            const before = covered.get(parent) ?? 0, inclusive_s = parent.inclusive_s - parent.exclusive_s - before;
            if (isVisible(inclusive_s))
                shown.add({name: "(smaller calls)", depth: parent.depth + 1, start: parent.start + before,
                           inclusive_s, parent});
        }
        for (let above = focus.parent; above; above = above.parent)
            shown.add(above);
        picture.replaceChildren(...[...shown].map(frame => {
            const left = Math.max(0, (frame.start - focus.start) / focus.inclusive_s);
            const width = Math.min(1, frame.inclusive_s / focus.inclusive_s);
            return withTip(element("div", {
                class: frame.name.toLowerCase().includes(wanted) ? "frame" : "frame dimmed",
                style: `left: ${100 * left}%; width: ${100 * width}%; top: ${21 * (frame.depth + 1)}px; ` +
                       `background: ${frame.kind ? colorOf(frame) : grey}`,
                onclick: () => { focus = frame.kind ? frame : frame.parent ?? root; draw(); },
            }, width > 0.02 && frame.name), () => describe(frame));
        }));
        picture.style.height = `${21 * (2 + Math.max(...[...shown].map(frame => frame.depth)))}px`;
    }
    draw();
    return [remark("Callers are above what they call, and width is time. Click to zoom in or out."),
            picture, element("div", {class: "controls"}, search)];
}

function timelineChart({from_s, to_s, columns, lanes, threads, thread_count, regions, cells}) {
    const codes = atob(cells), codeAt = (column, lane) => codes.charCodeAt(lane * columns + column);
    const colors = [null, ...regions.map(colorOf)];
    const gap = lanes >= 6 && threads.length > 1 ? 1 : 0, band = lanes + gap;
    const height = Math.min(512, threads.length * Math.max(16, Math.min(96, 256 / threads.length)));
    const picture = bitmap(columns, threads.length * band, (x, y) => {
        const code = y % band < lanes ? codeAt(x, Math.floor(y / band) * lanes + y % band) : 0;
        return code < colors.length ? colors[code] : grey;
    }, {style: `height: ${height}px`, "aria-label": "Timeline"});
    withTip(picture, (x, y) => {
        const column = partAt(x, columns), index = partAt(y, threads.length), shares = new Map();
        for (let lane = 0; lane < lanes; lane++) {
            const code = codeAt(column, index * lanes + lane);
            shares.set(code, (shares.get(code) ?? 0) + 1 / lanes);
        }
        return [`${threadName(threads[index])} at ${format.seconds(from_s + x * (to_s - from_s))}`,
                ...[...shares].sort((a, b) => b[1] - a[1]).slice(0, 6).map(([code, share]) =>
                    (lanes > 1 ? `${Math.round(100 * share)}% ` : "") +
                    (code ? regions[code - 1]?.name ?? "other regions" : "outside all regions"))].join("\n");
    });
    return [
        remark(`Each column is ${format.seconds((to_s - from_s) / columns)}, and shows the timed `,
               lanes > 1 ? "regions by their share of it." : "region that took most of it.",
               thread_count > threads.length &&
                   ` These are ${threads.length} of ${format.count(thread_count)} threads, evenly spaced.`),
        chart(picture, partLabels(threads.length, height / 16, i => shortName(threads[i])),
              secondsLabels(from_s, to_s)),
        legend(regions.filter(region => region.cells > codes.length / 500).slice(0, 14)
            .map(region => [region.name, colorOf(region)])
            .concat(codes.includes("\xff") ? [["other regions", grey]] : [])),
    ];
}

function balanceChart(bars) {
    const names = {user: "your code", mpi: "MPI", openmp: "OpenMP", shmem: "SHMEM", upc: "UPC", cuda: "CUDA",
                   io: "I/O"};
    const kinds = [...new Set(["user", ...bars.flatMap(bar => Object.keys(bar.seconds_by_kind))])];
    const sum = values => values.reduce((a, b) => a + b, 0), secondsOf = (bar, kind) => bar.seconds_by_kind[kind] ?? 0;
    const longest = Math.max(1e-9, ...bars.flatMap(bar => [bar.busiest_s, sum(Object.values(bar.seconds_by_kind))]));
    const threads = sum(bars.map(bar => bar.threads)), grouped = threads > bars.length;
    const mean = sum(bars.map(bar => bar.threads * secondsOf(bar, "user"))) / threads;
    const busiest = bars.reduce((most, bar) => bar.busiest_s > most.busiest_s ? bar : most);
    const height = Math.min(512, 22 * bars.length), gap = bars.length <= 64 ? 0.08 : 0;
    const picture = svg("svg", {viewBox: `0 0 1 ${bars.length}`, preserveAspectRatio: "none", height, role: "img",
                                "aria-label": "Balance", "shape-rendering": "crispEdges"}, bars.map((bar, index) => {
        const box = (start, seconds, fill) =>
            svg("rect", {x: start / longest, width: seconds / longest, y: index + gap, height: 1 - 2 * gap, fill});
        let end = 0;
        return [kinds.map((kind, color) => box((end += secondsOf(bar, kind)) - secondsOf(bar, kind),
                                               secondsOf(bar, kind), seriesColor(color))),
                grouped && box(secondsOf(bar, "user"), bar.busiest_s - secondsOf(bar, "user"), "var(--ink)")];
    }));
    withTip(picture, (x, y) => {
        const bar = bars[partAt(y, bars.length)];
        return [threadName(bar.first) + (bar.threads > 1 ? ` to ${threadName(bar.last)}, on average` : ""),
                ...kinds.map(kind => `${format.seconds(secondsOf(bar, kind))} in ${names[kind] ?? kind}`)].join("\n");
    });
    return [
        remark(`Time in your code is ${format.seconds(mean)} on average, and at most ` +
               `${format.seconds(busiest.busiest_s)}, on ${threadName(busiest.busiest)}.`,
               grouped && ` Each bar is the mean of ${bars[0].threads} threads, and a line reaches on to the busiest.`),
        chart(picture, partLabels(bars.length, height / 16, i => shortName(bars[i].first)), secondsLabels(0, longest)),
        legend(kinds.map((kind, color) => [names[kind] ?? kind, seriesColor(color)])),
    ];
}

function matrixChart(matrix) {
    const {block, side} = matrix, place = element("div"), scale = element("span", {class: "faint"});
    const shade = share => `rgb(53 126 230 / ${0.15 + 0.85 * share})`;
    const ranksOf = i => block > 1 ? `ranks ${i * block}-${Math.min(data.ranks, (i + 1) * block) - 1}` : `rank ${i}`;

    function draw(key) {
        const cells = matrix[key], most = cells.reduce((a, b) => Math.max(a, b));
        const picture = bitmap(side, side, (x, y) => cells[y * side + x] ? shade(cells[y * side + x] / most) : null,
                               {"aria-label": "Communication matrix"});
        withTip(picture, (x, y) => {
            const from = partAt(y, side), to = partAt(x, side), cell = from * side + to;
            return `${ranksOf(from)} to ${ranksOf(to)}\n` +
                   `${format.bytes(matrix.bytes[cell])} in ${format.count(matrix.count[cell])} transfers`;
        });
        place.replaceChildren(chart(picture, partLabels(side, 16, i => `from ${i * block}`),
                                    partLabels(side, block > 1 ? 4 : 8, i => `to ${i * block}`)));
        const style = `background: linear-gradient(90deg, ${shade(0)}, ${shade(1)})`;
        scale.replaceChildren("0 ", element("span", {class: "ramp", style}), " ", format[key](most));
    }
    draw("bytes");
    return element("div", {class: "matrix"}, place, element("div", {class: "controls"},
        element("select", {"aria-label": "Quantity", onchange: event => draw(event.target.value)},
                element("option", {value: "bytes"}, "Bytes"), element("option", {value: "count"}, "Transfers")),
        scale));
}
