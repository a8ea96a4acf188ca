// The form of options. A field's name is its option's.

import { make, titleOf } from "./views.js";
import { parseSettings, quote, splitWords } from "./words.js";

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (element instanceof kind) return element;
  throw new Error(`the page has no ${selector}`);
}

export const form = find("#form", HTMLFormElement);
const format = find("#target", HTMLSelectElement);
const more = find("#more", HTMLInputElement);

/** @param {string} name */
const select = (name) => find(`[name=${name}]`, HTMLSelectElement);

/** Keeps what was chosen, if it is still offered. @param {HTMLSelectElement} list @param {string[][]} choices */
export function offer(list, choices) {
  const chosen = list.value;
  list.replaceChildren(...choices.map(([value, text]) => make("option", text ?? value, { value })));
  if (choices.some(([value]) => value === chosen)) list.value = chosen;
  list.disabled = choices.length < 2;
}

/** @param {Abilities} abilities */
export function chosenTarget({ targets }) {
  return targets.find((target) => target.name === format.value) ?? targets[0];
}

/** Offers what the chosen target takes. @param {Abilities} abilities */
export function offerChoices(abilities) {
  const target = chosenTarget(abilities);
  if (!format.length)
    offer(
      format,
      abilities.targets.map(({ name }) => [name, titleOf(name)]),
    );
  offer(select("device"), [["", "any"], ...target.devices.map((device) => [device])]);
  offer(select("min-runtime"), [["", "automatic"], ...target.releases.map((release) => [release])]);
  find("[name=opset]", HTMLInputElement).disabled = !target.options.split(" ").includes("opset");
}

/** @param {string[]} names */
export function offerSamples(names) {
  const none = names.length ? "no" : "add an .npz";
  offer(select("calibrate"), [["", none], ...names.map((name) => [name])]);
}

/** Shows how to write this model's sizes. @param {Port[]} inputs */
export function suggestSizes(inputs) {
  const sizes = (/** @type {Port} */ port) => (port.shape ?? []).map((size) => (typeof size === "number" ? size : "?"));
  const named = (/** @type {Port} */ port) => (/[\s'"]/.test(port.name) ? quote(port.name, "posix") : port.name);
  const words = inputs.map((port) => `${named(port)}=${sizes(port)}`);
  find("[name=input-shape]", HTMLInputElement).placeholder = words.join(" ") || "NAME=1,3,224,224";
}

/** @type {Record<string, (value: string) => Setting[]>} */
const SEVERAL = {
  // People put spaces after commas, and around the sign.
  "input-shape": (text) =>
    splitWords(text.replace(/\s*([,=])\s*/g, "$1")).map((value) => ({ name: "input-shape", value })),
  calibrate: (value) => [
    { name: "quantize", value: "int8" },
    { name: "calibrate", value },
  ],
};

/** Throws a UsageError for text that cannot be read. @param {Abilities} abilities @returns {Setting[]} */
export function chosenSettings({ options }) {
  const filled = [...new FormData(form)].map(([name, value]) => ({ name, value: String(value) }));
  const own = filled.filter(({ value }) => value.trim()).flatMap((each) => SEVERAL[each.name]?.(each.value) ?? [each]);
  return [...own, ...parseSettings(more.value, options)];
}
