// The page of `tare model`: the laws of each metric by their size at the target, with plots.
"use strict";

const names = data.parameters;
const settingText = (point, except) =>
    names.filter(name => name !== except).map(name => `${name}=${point[name]}`).join(", ");

const lawValue = (model, point) => model.terms.reduce((sum, [coefficient, factors]) => sum + factors.reduce(
    (product, [power, logarithms], index) =>
        product * point[names[index]] ** power * Math.log2(point[names[index]]) ** logarithms, coefficient), 0);

const formatOf = metric =>
    data.runs && metric.endsWith("time") ? format.seconds : metric === "bytes" ? format.bytes : format.number;

// The law along one parameter, with the others as at `point`.
function curve(model, point, name, from, to) {
    return Array.from({length: 41}, (_, step) => {
        const x = from > 0 ? from * (to / from) ** (step / 40) : from + (to - from) * step / 40;
        return [x, lawValue(model, {...point, [name]: x})];
    });
}

function plotAlong(series, name, metric) {
    const points = series.flatMap(one => one.points);
    return plot(series, {label: name, log: points.every(([x]) => x > 0)},
                {label: metric, log: points.every(([, y]) => y > 0), format: formatOf(metric)});
}

const rangeOf = name => [Math.min(...data.points.map(point => point[name])), data.largest[name]];

// A colour for each of the longest lines of points along this parameter.
function modelPlot(model, name) {
    const lines = new Map();
    for (const [index, values] of model.measurements) {
        const point = data.points[index], key = settingText(point, name);
        if (!lines.has(key))
            lines.set(key, {name: key, point, points: []});
        lines.get(key).points.push(...values.map(value => [point[name], value]));
    }
    const [least, most] = rangeOf(name), target = data.target[name];
    const shown = [...lines.values()].sort((a, b) => b.points.length - a.points.length).slice(0, 7);
    const series = shown.flatMap((line, color) => [
        {name: line.name || "measured", points: line.points, color},
        {points: model.formula ? curve(model, line.point, name, least, most) : [], line: true, color}]);
    if (model.formula && target > most)
        series.push({name: `predicted ${settingText(data.target, name)}`,
                     points: curve(model, data.target, name, most, target), dashed: true, color: 7},
                    {points: [[target, model.low], [target, model.high]], line: true, dots: true, color: 7});
    return plotAlong(series, name, model.metric);
}

const details = model => element("div", {},
    element("p", {}, model.callpath, " ", element("code", {}, model.formula)),
    model.doubt && element("p", {class: "bad"}, `Caution: ${model.doubt}.`),
    names.map(name => modelPlot(model, name)));

// Where the largest laws cross on the way to the target.
function overview(models) {
    const name = names.find(one => data.target[one] > data.largest[one]) ?? names[0], [least, most] = rangeOf(name);
    return plotAlong(models.filter(model => model.prediction > 0).slice(0, 6).flatMap((model, color) => [
        {name: model.callpath.split("->").slice(-2).join("->"), color, line: true,
         points: curve(model, data.target, name, least, most)},
        {points: curve(model, data.target, name, most, Math.max(most, data.target[name])), dashed: true, color},
    ]), name, models[0].metric);
}

const worst = data.bottleneck;
const termText = ({callpath, term, share_now, metric}) => [
    element("b", {}, callpath), ". Its term ", element("code", {}, term),
    ` is ${format.percent(share_now)} of ${metric} now`];
section("Summary",
    tiles([["series", format.count(data.models.length)], ["points", format.count(data.points.length)],
           ["now", settingText(data.largest)], ["target", settingText(data.target)]]),
    worst && element("p", {}, "The bottleneck at the target is ", termText(worst),
        `, and ${format.percent(worst.share)} of the predicted total of ${formatOf(worst.metric)(worst.total)}.`),
    worst?.successor && element("p", {}, `By ${settingText(worst.successor.by)} it is `, termText(worst.successor), "."),
    data.notes.map(note => remark(note)));

if (data.expectations)
    section("Expectations", table(data.expectations, [
        {title: "Verdict", value: "verdict", format: verdict =>
            element("b", {class: {holds: "good", violated: "bad"}[verdict]}, verdict)},
        {title: "Expectation", value: "expectation"}, {title: "Law", value: "formula"},
        {title: "Call path", value: "callpath"}], {shown: 50}));

for (const metric of new Set(data.models.map(model => model.metric))) {
    const models = data.models.filter(model => model.metric === metric), show = formatOf(metric);
    const interval = (high, {low}) => low === high ? "exact" : `${show(low)} to ${show(high)}`;
    section(metric, models.length > 1 && overview(models), table(models, [
        {title: "Call path", value: "callpath"},
        {title: "Law", value: model => model.formula ?? "none", whole: true},
        {title: "Now", value: "now", format: show, bar: true},
        {title: "Predicted", value: "prediction", format: show, bar: true},
        {title: "Interval", value: "high", format: interval},
        {title: "Caution", value: model => model.doubt && "unsure"}], {details}));
}
