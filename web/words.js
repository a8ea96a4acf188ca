// Between settings and the words of a command line.

/** A mistake in what the user typed. */
export class UsageError extends Error {}

/** The typographic forms that word processors and phones put in place of a quote or a dash. */
const WORD = /(?:[^\s"'“”‘’]|["“”][^"“”]*["“”]|['‘’][^'‘’]*['‘’])+/g;
const QUOTED = /["“”]([^"“”]*)["“”]|['‘’]([^'‘’]*)['‘’]/g;
const LONG_DASH = /^[–—]/;

/** Splits at spaces outside quotes. @param {string} text */
export function splitWords(text) {
  if (text.replace(WORD, "").trim()) throw new UsageError(`a quote is not closed in: ${text}`);
  return (text.match(WORD) ?? []).map((word) => word.replace(QUOTED, "$1$2"));
}

/**
 * Reads `--name value`, `--name=value`, `--switch` and `-O2`. The library has the message for a name that nobody knows.
 * @param {string} text
 * @param {KnownOption[]} known
 */
export function parseSettings(text, known) {
  const words = splitWords(text);
  /** @type {Setting[]} */
  const settings = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const parts = /^-(O)=?(.+)$/s.exec(word) ?? /^--?([^=]+)(?:=(.*))?$/s.exec(word.replace(LONG_DASH, "--"));
    if (!parts) throw new UsageError(`'${word}' is no option; an option starts with --`);
    const name = parts[1].replaceAll("_", "-");
    const option = known.find((each) => each.name === name);
    if (!option) return [...settings, { name }];
    if (!option.commands.includes("convert")) throw new UsageError(`convert does not take --${name}`);
    const needsValue = !option.isSwitch;
    const value = parts[2] ?? (needsValue ? words.shift() : undefined);
    if (needsValue && value === undefined) throw new UsageError(`--${name} needs a value`);
    settings.push({ name, value });
  }
  return settings;
}

/** Each shell with the words that need no quotes in it, and how it takes a quote between quotes. */
const SHELLS = {
  posix: { plain: /^[\p{L}\p{N}_./:,+-][\p{L}\p{N}_./:,+=-]*$/u, quotes: /'/g, escaped: "'\\''" },
  powershell: { plain: /^(--?[a-z-]+|[\p{L}\p{N}_./][\p{L}\p{N}_./:+=-]*)$/iu, quotes: /['‘’‚‛]/g, escaped: "$&$&" },
};

/** @param {string} word @param {keyof SHELLS} shell */
export function quote(word, shell) {
  const { plain, quotes, escaped } = SHELLS[shell];
  return plain.test(word) ? word : `'${word.replace(quotes, escaped)}'`;
}

/** @param {Setting} setting @param {KnownOption[]} known */
function wordsOf({ name, value }, known) {
  const flag = name.length === 1 ? `-${name}` : `--${name}`;
  if (value === undefined) return [flag];
  return known.some((option) => option.name === name && !option.isSwitch) ? [flag, value] : [`${flag}=${value}`];
}

/**
 * @param {{model: string, output: string, settings: Setting[]}} task
 * @param {KnownOption[]} known
 * @param {keyof SHELLS} shell
 */
export function commandWords({ model, output, settings }, known, shell) {
  const path = model.startsWith("-") ? `./${model}` : model;
  const words = ["nnferry", "convert", path, "-o", output, ...settings.flatMap((each) => wordsOf(each, known))];
  return words.map((word) => quote(word, shell));
}
