// What the page shows of a model and of an outcome. Every string goes in as text, never as markup.

import { lastPart } from "./chosen.js";

const LISTED_PORTS = 8;
const REFUSED = 3;

/** @type {Record<string, string>} */
const TITLES = { onnx: "ONNX", tflite: "TFLite", ncnn: "ncnn", pnnx: "PNNX", nnf: "OpenVINO" };

/** @param {string} target */
export const titleOf = (target) => TITLES[target] ?? target;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | (Node | string)[]} content
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 */
export function make(tag, content, properties) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...[content].flat());
  return element;
}

/** @param {number} value @param {string} unit */
function amount(value, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  return `${(value / 1000 ** power).toFixed(power ? 1 : 0)} ${["", "k", "M", "G", "T"][power]}${unit}`.trim();
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${amount(count, "")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} label @param {string | (Node | string)[]} content */
const row = (label, content) => make("tr", [make("th", label, { scope: "row" }), make("td", content)]);

/** @param {Port} port */
function portLine({ name, dtype, shape, sequence }) {
  const type = `${sequence ? "list of " : ""}${dtype}${shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : ""}`;
  return make("div", [make("bdi", name), " ", make("code", type, { className: "soft" })]);
}

/** @param {Port[]} ports */
function portList(ports) {
  const lines = ports.map(portLine);
  const rest = lines.splice(LISTED_PORTS);
  return rest.length ? [...lines, make("details", [make("summary", `${rest.length} more`), ...rest])] : lines;
}

/** @param {Entry} entry */
function portRows({ entry, inputs, outputs }) {
  return [
    ...(entry ? [row("Entry point", entry)] : []),
    row("Inputs", portList(inputs)),
    row("Outputs", portList(outputs)),
  ];
}

/** The library words a reason as `CAUSE; REMEDY`. @param {string} line */
function causeAndRemedy(line) {
  const cut = line.lastIndexOf("; ");
  if (cut < 0) return [line];
  return [`${line.slice(0, cut)}. `, make("span", `What to do: ${line.slice(cut + 2)}.`, { className: "advice" })];
}

/** A first line, and then one for each node. @param {string} message */
function refusalView(message) {
  const [first, ...nodes] = message.split("\n").map((line) => line.trim());
  const items = nodes.filter(Boolean).map((line) => make("li", causeAndRemedy(line)));
  return [make("p", causeAndRemedy(first)), ...(items.length ? [make("ul", items)] : [])];
}

/** @param {Verdict} verdict */
function verdictView({ supported, reason, offloads = [] }) {
  if (!supported) return [make("details", [make("summary", "no", { className: "bad" }), ...refusalView(reason ?? "")])];
  const declined = offloads.flatMap(({ device, declined }) =>
    declined.map(({ count, op, reason }) => make("li", `${count} ${op} off ${device}: ${reason}`)),
  );
  if (!declined.length) return [make("span", "yes", { className: "good" })];
  return [make("details", [make("summary", "yes, partly on the CPU", { className: "good" }), make("ul", declined)])];
}

/** Each target, followed by its devices. @param {Inspection} facts */
function verdictRows({ targets = {}, devices = {} }) {
  return Object.entries(targets).flatMap(([target, verdict]) => [
    row(titleOf(target), verdictView(verdict)),
    ...Object.entries(devices)
      .filter(([name]) => name.startsWith(`${target} `))
      .map(([name, own]) => row(name.replace(target, `${titleOf(target)},`), verdictView(own))),
  ]);
}

/** @param {NamedFile[]} files */
export function filesView(files) {
  const size = amount(
    files.reduce((sum, file) => sum + file.blob.size, 0),
    "B",
  );
  const what = files.length === 1 ? files[0].name : `${files.length} files`;
  return make("h3", [make("bdi", what), `, ${size}`]);
}

/** @param {Inspection} facts */
export function factsView(facts) {
  const sizes = [
    facts.parameters !== undefined && counted(facts.parameters, "parameter"),
    facts.nodes !== undefined && counted(facts.nodes, "node"),
    typeof facts.flops === "number" && counted(facts.flops, "FLOP"),
  ].filter(Boolean);
  const about = make("table", [
    row("Format", facts.opset ? `${facts.format}, opset ${facts.opset}` : facts.format),
    ...(sizes.length ? [row("Size", sizes.join(", "))] : []),
    ...[facts, ...(facts.other_entries ?? [])].flatMap(portRows),
  ]);
  const verdicts = verdictRows(facts);
  return verdicts.length ? [about, make("h3", "Which formats and devices take it"), make("table", verdicts)] : [about];
}

/** What the library's messages cannot know: that they are read in a page. */
const HINTS = [
  {
    pattern: /out of memory|file too large|no space left/i,
    hint:
      "This is more than the browser can hold. A page has at most 4 GiB of memory, and takes no file of 2 GiB or " +
      "more. Install nnferry, which has neither limit, and run the command that this page shows.",
  },
  {
    pattern: /no such file/i,
    hint: "Add that file too. If it lies in a folder of its own, choose or drop the folder that holds the model.",
  },
  { pattern: /no option '(verify|reference|samples|tolerance|input)'/, hint: "Verifying needs the installed command." },
];

/** @param {string} heading @param {{status: number, error: string}} failure */
export function failureView(heading, { status, error }) {
  const title = make("h3", heading, { className: "bad" });
  if (status === REFUSED) return [title, ...refusalView(error)];
  const hints = HINTS.filter(({ pattern }) => pattern.test(error));
  return [title, make("pre", error), ...hints.map(({ hint }) => make("p", hint, { className: "advice" }))];
}

/** @type {string[]} */
const addresses = [];

/** Lets the browser drop the files of the last result. */
export function forgetDownloads() {
  for (const address of addresses.splice(0)) URL.revokeObjectURL(address);
}

/** The type keeps a browser from adding a suffix of its own. @param {NamedFile} file */
export function downloadLink({ name, blob }) {
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  addresses.push(href);
  return make("a", lastPart(name), { href, download: lastPart(name) });
}

/** @param {Outcome} outcome */
export function outcomeView(outcome) {
  const heading = outcome.status === REFUSED ? "This format cannot express the model" : "Nothing was converted";
  const head = outcome.status
    ? failureView(heading, outcome)
    : [make("h3", "Converted", { className: "good" }), make("pre", outcome.text)];
  const notes = outcome.notes.map((note) => make("p", `Note: ${note}`));
  const links = outcome.written.map((file) =>
    make("li", [downloadLink(file), " ", make("span", amount(file.blob.size, "B"), { className: "soft" })]),
  );
  return [...head, ...notes, ...(links.length ? [make("h3", "Download"), make("ul", links)] : [])];
}
