// The sections of the report's page, in order. A table for another key of the report is one call of `listing`.
"use strict";

// Columns.
const text = (title, value) => ({title, value});
const count = (title, value) => ({title, value, format: format.count});
const bytes = (title, value) => ({title, value, format: format.bytes, bar: true});
const seconds = (title, value, bar = true) =>
    ({title, value, bar, format: (time, row) => (row.estimated ? "~" : "") + format.seconds(time)});
const place = text("Place", format.place);
const words = key => key.replace(/_s$/, "").replaceAll("_", " ").replace(/^./, letter => letter.toUpperCase());
const who = data.ranks > 1 ? "rank" : "thread";
const byRank = [text(words(who + "s"), "ranks"), seconds("Total", "seconds"), {
    title: "Most", value: "most_s", format: (time, row) => `${format.seconds(time)} on ${who} ${row[who]}`}];

// One column for each member of an object in the rows, such as the counters.
const innerColumns = (rows, key, show) => Object.keys(rows[0]?.[key] ?? {}).map(name =>
    ({title: name, value: row => row[key]?.[name], format: show}));

// For a table that was given no columns.
function guessColumn(row, key) {
    const value = row[key];
    if (key === "line")
        return [place];
    if (typeof value === "string")
        return key === "file" && "line" in row ? [] : [text(words(key), key)];
    if (typeof value !== "number")
        return [];
    if (key === "seconds" || key.endsWith("_s"))
        return [seconds(words(key), key)];
    const show = number => Number.isInteger(number) ? format.count(number) : format.number(number);
    return [key.includes("bytes") ? bytes(words(key), key) : {title: words(key), value: key, format: show}];
}

function sourceOf({file, line}) {
    const source = Object.hasOwn(data.sources, file) ? data.sources[file] : null;
    if (source?.lines[line] == null)
        return null;
    const numbers = Array.from({length: 16}, (_, i) => line - 1 + i).filter(number => number in source.lines);
    const lines = numbers.map(number =>
        element("span", {"data-line": number, class: number === line ? "here" : null}, source.lines[number], "\n"));
    return [remark(file, source.changed && " has changed since the run"), element("pre", {class: "source"}, lines)];
}

function detailsOf(row) {
    const name = row.callpath ?? row.name ?? row.function ?? "";
    const parts = [(row.callpath || name.length > 50) && element("p", {}, element("code", {}, name)), sourceOf(row)];
    return parts.some(Boolean) ? parts.map(part => part || null) : null;
}

const tableOf = (key, columns, shown) => [
    table(data[key], columns ?? Object.keys(data[key][0]).flatMap(name => guessColumn(data[key][0], name)),
          {details: detailsOf, shown}),
    data.row_counts[key] > data[key].length &&
        remark(`This page holds the largest ${format.count(data[key].length)} of ` +
               `${format.count(data.row_counts[key])} rows. `, element("code", {}, "tare report --json"), " has all."),
];

function listing(key, title, columns, explanation) {
    if (data[key]?.length)
        section(title, explanation && remark(explanation), tableOf(key, columns));
}

function findingItem(finding) {
    const source = sourceOf(finding);
    return element("li", {}, finding.text,
                   source && element("details", {}, element("summary", {}, format.place(finding)), source));
}

const threadCount = data.row_counts.threads;
const efficiencies = Object.entries(threadCount > 1 && data.efficiency || {}).map(([key, share]) =>
    typeof share === "number" &&
        [key === "parallel" ? "parallel efficiency" : words(key).toLowerCase(), format.percent(share)]);
document.querySelector("header").append(
    remark([data.command?.join(" "),
            data.date && new Date(1000 * data.date).toISOString().replace(/T(.{5}).*/, " $1 UTC"),
            Object.entries(data.parameters).map(pair => pair.join("=")).join(", "),
            data.run].filter(Boolean).join(" · ")),
    tiles([[data.complete ? "run time" : "run time, incomplete", format.seconds(data.runtime_s)],
           data.compensated && ["with Tare's overhead", format.seconds(data.raw_runtime_s)],
           data.ranks > 1 && ["ranks", format.count(data.ranks)],
           threadCount > data.ranks && ["threads", format.count(threadCount)], ...efficiencies].filter(Boolean)));

section("Findings",
    data.findings?.length ? element("ol", {class: "findings"}, data.findings.map(findingItem))
                          : element("p", {}, "Nothing stands out."),
    data.notes.map(note => remark(note)));
if (data.total_s > 0)
    section("Flame graph", flameGraph(data.callpaths));
if (data.timeline)
    section("Timeline", timelineChart(data.timeline));
listing("regions", "Regions", [
    text("Region", "name"), place, text("Module", "module"), seconds("Exclusive", "exclusive_s"),
    {title: "Share", value: row => row.exclusive_s / (data.total_s || 1), format: format.percent},
    seconds("Inclusive", "inclusive_s"), count("Calls", "calls"),
    seconds("Per call", row => row.calls ? row.inclusive_s / row.calls : null, false),
    seconds("Most on a thread", row => threadCount > 1 ? row.most_on_a_thread_s : null, false),
    ...innerColumns(data.regions, "derived", format.number), ...innerColumns(data.regions, "counters", format.count),
], threadCount > 1 ? "Times are summed over all threads." : null);
listing("lines", "Lines", [
    text("In", "function"), place, seconds("Exclusive", "exclusive_s"), seconds("Inclusive", "inclusive_s"),
], "From samples. Inclusive time holds what the line calls.");
listing("library_calls", "Libraries and the kernel", [
    text("In", "call"), text("Module", "module"), text("Called from", "function"), place, seconds("Time", "seconds")]);
listing("loops", "Loops", [
    text("In", "function"), place, seconds("Exclusive", "exclusive_s"), seconds("Inclusive", "inclusive_s"),
    count("Iterations", "iterations"), count("Entries", "entries"),
    {title: "Per entry", value: row => row.entries ? row.iterations / row.entries : null, format: format.number}]);
for (const key of ["devices", "kernels", "transfers", "waits"])
    data["gpu_" + key] = data.gpu?.[key];
const byCaller = [text("Name", "name"), text("From", "caller"), place, seconds("Time", "seconds"), count("Calls", "calls")];
listing("gpu_devices", "GPUs");
listing("gpu_kernels", "GPU kernels", byCaller);
listing("gpu_transfers", "GPU copies");
listing("gpu_waits", "Host waiting for GPUs", byCaller);
listing("streams", "Prefetching", [
    text("In", "function"), place, text("Class", row => words(row.class)), count("Streams", "streams"),
    count("References", "references"), {...count("Misses", "misses"), bar: true}, text("Remedy", "remedy"),
], "From bursts of references, passed through a simulated cache and prefetcher.");
if (threadCount > 1)
    section("Balance", balanceChart(data.balance));
listing("waits", "Waits",
        [text("Pattern", row => words(row.pattern)), text("Call", "call"), text("In", "region"), place, ...byRank]);
listing("causes", "Causes", [text("Region", "region"), place, ...byRank], "The waiting that this work made others do.");
listing("critical_path", "Critical path",
        [text("Region", "region"), place, seconds("On the path", "seconds"), seconds("Imbalance", "imbalance_s")],
        "The work that sets the run time. Imbalance is time on the path beyond the region's mean.");
if (data.matrix)
    section("Communication", remark("Messages, puts and gets between ranks, without collectives."),
        element("div", {class: "pair"}, matrixChart(data.matrix), element("div", {}, tableOf("traffic",
            [text("Kind", "kind"), count("From", "from"), count("To", "to"), bytes("Bytes", "bytes"),
             count("Transfers", "count")], 10))));
listing("call_sites", "Call sites",
        [text("Call", "call"), text("From", "caller"), place, seconds("Time", "seconds"), count("Calls", "calls")]);
// NaN and the infinities come as texts, which Number understands.
const real = (title, value) => ({title, value, format: x => Number.isFinite(x) ? format.number(x) : String(x)});
listing("values", "Values", [
    text("Name", "name"), count("Count", "count"), real("Sum", row => Number(row.sum)),
    real("Mean", row => row.sum / row.count), real("Least", row => Number(row.min)),
    real("Most", row => Number(row.max)), real("Last", row => Number(row.last))]);
const fileUse = [seconds("Time", "seconds"), bytes("Read", "read_bytes"), bytes("Written", "written_bytes"),
                 count("Calls", row => row.reads + row.writes + row.other_calls),
                 {title: "Bandwidth", value: "bytes_per_s", format: rate => `${format.bytes(rate)}/s`}];
listing("files", "Files", [text("File", "name"), ...fileUse]);
listing("file_callpaths", "Files by call path", [text("File", "name"), text("From", "function"), place, ...fileUse]);
const allocator = [text("Function", row => row.function + (row.library ? " (in a library)" : "")),
                   text("Variable", "variable"), place];
if (data.memory) {
    const {timeline, step_s, peak_bytes, rank, holders} = data.memory;
    const points = timeline.flatMap(([time, most, last], i) =>
        [[time, timeline[i - 1]?.[2] ?? 0], [time, most], [time + step_s, most], [time + step_s, last]]);
    section("Heap", remark(`The peak was ${format.bytes(peak_bytes)}${data.ranks > 1 ? ` on rank ${rank}` : ""}.`),
        plot([{points, line: true}], {label: "Time", format: format.seconds}, {label: "Heap", format: format.bytes}),
        table(holders, [...allocator, bytes("At the peak", "peak_bytes"), bytes("At the end", "bytes"),
                        count("Allocations", "allocations"), bytes("Allocated", "allocated_bytes")], {details: detailsOf}));
}
listing("leaks", "Leaks", [...allocator, bytes("Bytes", "bytes"), count("Blocks", "blocks")]);
