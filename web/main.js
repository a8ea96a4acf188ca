// Ties the page together: choosing files, inspecting the model, and converting it.

import {
  candidates,
  droppedFiles,
  isSamples,
  joinFiles,
  lastPart,
  pickedFiles,
  stemOf,
  transformersFolder,
} from "./chosen.js";
import { run } from "./engine.js";
import { chosenSettings, chosenTarget, find, form, offer, offerChoices, offerSamples, suggestSizes } from "./form.js";
import { downloadLink, factsView, failureView, filesView, forgetDownloads, make, outcomeView } from "./views.js";
import { commandWords, UsageError } from "./words.js";

const OUTPUT_FOLDER = "converted";
const SHELL = navigator.userAgent.includes("Windows") ? "powershell" : "posix";
/** The inspection answers for every target and device, so it leaves out what picks one. */
const OF_ONE_TARGET = ["device", "min-runtime", "opset"];
const NEEDS_PYTHON = {
  status: 5,
  error:
    "A Hugging Face folder is exported with PyTorch, which a page cannot run. Install nnferry, and run the command that this page shows.",
};

/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);
const modelList = find("#model", HTMLSelectElement);

/** @type {Abilities} */
let abilities;
/** @type {NamedFile[]} */
let files = [];
let inspection = { key: "", stopper: new AbortController(), done: Promise.resolve() };
/** Stops the conversion, or the packing of its files. */
let stopper = new AbortController();

/** The conversion that the form asks for, or the mistake in the form. */
function request() {
  try {
    const model = transformersFolder(files) ?? modelList.value;
    const stem = `${OUTPUT_FOLDER}/${stemOf(model.replace(/^\.$/, ""))}`;
    const settings = [...chosenSettings(abilities), { name: "report", value: `${stem}.report.html` }];
    return {
      kind: /** @type {const} */ ("convert"),
      files,
      model,
      output: stem + chosenTarget(abilities).suffix,
      settings,
    };
  } catch (error) {
    if (error instanceof UsageError) return error;
    throw error;
  }
}

function showCommand() {
  const task = request();
  part("same").hidden = !files.length;
  part("copy").hidden = task instanceof UsageError;
  part("copy").textContent = "Copy";
  const words = task instanceof UsageError ? [task.message] : commandWords(task, abilities.options, SHELL);
  part("command").replaceChildren(...words.flatMap((word) => [" ", make("span", word)]).slice(1));
}

/** @param {Progress} progress */
const progressText = ({ stage, share }) =>
  stage ? `${stage[0].toUpperCase()}${stage.slice(1)}, ${Math.round(100 * share)}%` : "Working…";

/** @param {Setting[]} settings @param {AbortSignal} signal */
async function showInspection(settings, signal) {
  const show = (/** @type {Node[]} */ nodes) => {
    part("facts").replaceChildren(filesView(files), ...nodes);
    part("facts").ariaBusy = null;
  };
  if (transformersFolder(files)) return show(failureView("This needs the installed command", NEEDS_PYTHON));
  const waiting = make("p", "Working…", { className: "soft" });
  // What is there stays meanwhile. In a narrow window, the button that the user is pressing would otherwise move.
  if (!part("facts").hasChildNodes()) show([waiting]);
  part("facts").ariaBusy = "true";
  const outcome = await run({ kind: "inspect", files, model: modelList.value, settings }, signal, (progress) => {
    waiting.textContent = progressText(progress);
  });
  if (!outcome) return;
  const facts = /** @type {Inspection} */ (outcome.json);
  show(outcome.status ? failureView("The model cannot be read", outcome) : factsView(facts));
  if (!settings.length) suggestSizes(outcome.status ? [] : facts.inputs);
}

/** Again, if the files or the options that shape the model have changed. */
function inspect() {
  const task = request();
  if (!files.length) return;
  const reads = (/** @type {Setting} */ { name }) =>
    !OF_ONE_TARGET.includes(name) &&
    abilities.options.some((each) => each.name === name && each.commands.includes("inspect"));
  const settings = task instanceof UsageError ? [] : task.settings.filter(reads);
  const key = JSON.stringify([modelList.value, settings]);
  if (key === inspection.key) return;
  inspection.stopper.abort();
  const own = new AbortController();
  inspection = {
    key,
    stopper: own,
    done: showInspection(settings, own.signal),
  };
}

/** @param {Progress} progress */
function showProgress(progress) {
  part("stage").textContent = progressText(progress);
  if (progress.stage) part("progress").setAttribute("value", String(progress.share));
  else part("progress").removeAttribute("value");
}

/** @param {boolean} isWorking */
function showWorking(isWorking) {
  if (!isWorking && document.activeElement === part("stop")) part("convert").focus();
  part("working").hidden = part("stop").hidden = !isWorking;
  showProgress({ stage: "", share: 0 });
}

/** Takes the place of any work before it. It waits for the inspection, which holds the model too. @param {Task} task */
async function work(task) {
  stopper.abort();
  stopper = new AbortController();
  const { signal } = stopper;
  signal.addEventListener("abort", () => showWorking(false));
  showWorking(true);
  await inspection.done;
  const outcome = await run(task, signal, showProgress);
  if (signal.aborted) return null;
  showWorking(false);
  return outcome;
}

/** A result never stays beside a model or a command that is not its own. */
function clearResult() {
  const wasWorking = !part("working").hidden;
  stopper.abort();
  forgetDownloads();
  part("result").replaceChildren(wasWorking ? "It was stopped, because the files or the options changed." : "");
}

/** @param {NamedFile[]} written @param {string} output */
function zipButton(written, output) {
  const download = async () => {
    const outcome = await work({ kind: "pack", files: written, output: `${lastPart(output)}.zip` });
    if (outcome?.status) part("result").append(...failureView("The files were not packed", outcome));
    else if (outcome) downloadLink(outcome.written[0]).click();
  };
  return make("button", "Download all as ZIP", { type: "button", onclick: download });
}

/** @param {Node[]} nodes */
function showResult(nodes) {
  part("result").replaceChildren(...nodes);
  part("result").focus();
}

async function convert() {
  const task = request();
  const refuse = (/** @type {string} */ error) =>
    showResult(failureView("Nothing was converted", { status: 2, error }));
  stopper.abort();
  clearResult();
  if (!files.length) return refuse("Choose a model first.");
  if (task instanceof UsageError) return refuse(task.message);
  if (transformersFolder(files)) return refuse(NEEDS_PYTHON.error);
  const outcome = await work(task);
  if (!outcome) return;
  showResult([...outcomeView(outcome), ...(outcome.status ? [] : [zipButton(outcome.written, task.output)])]);
}

/** @param {NamedFile[]} added */
function addFiles(added) {
  files = joinFiles(files, added);
  const names = candidates(files);
  if (added.some(({ name }) => name === names[0])) modelList.value = "";
  offer(
    modelList,
    names.map((name) => [name]),
  );
  part("which").hidden = files.length < 2 || transformersFolder(files) !== null;
  offerSamples(files.filter(isSamples).map((file) => file.name));
  suggestSizes([]);
  part("facts").replaceChildren();
  inspection.key = "";
  clearResult();
  showCommand();
  inspect();
}

function listenForFiles() {
  for (const id of ["files", "folder"]) {
    const input = find(`#${id}`, HTMLInputElement);
    part(`choose-${id}`).onclick = () => input.click();
    input.onchange = () => {
      if (input.files?.length) addFiles(pickedFiles(input.files));
      input.value = "";
    };
  }
  // Anywhere in the window, since a browser would otherwise leave the page for the file.
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  window.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    part("drop").classList.add("over");
  };
  window.ondragleave = () => part("drop").classList.remove("over");
  window.ondrop = async (event) => {
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    part("drop").classList.remove("over");
    const failure = (/** @type {Error} */ { message }) =>
      part("facts").replaceChildren(...failureView("The folder cannot be read", { status: 1, error: message }));
    await droppedFiles(event.dataTransfer).then(addFiles, failure);
  };
}

async function copyCommand() {
  getSelection()?.selectAllChildren(part("command"));
  try {
    await navigator.clipboard.writeText(part("command").textContent);
    part("copy").textContent = "Copied";
  } catch {
    part("copy").textContent = "Selected"; // Only a page from HTTPS or from this computer has a clipboard.
  }
}

function listenToForm() {
  form.oninput = modelList.oninput = () => {
    offerChoices(abilities);
    clearResult();
    showCommand();
  };
  form.onchange = modelList.onchange = inspect;
  form.onsubmit = (event) => {
    event.preventDefault();
    inspect();
    convert();
  };
  part("stop").onclick = () => stopper.abort();
  part("copy").onclick = copyCommand;
}

async function start() {
  const described = await run({ kind: "describe" });
  if (!described || described.status) throw new Error(described?.error);
  abilities = /** @type {Abilities} */ (described.json);
  offerChoices(abilities);
  offerSamples([]);
  listenForFiles();
  listenToForm();
  part("version").textContent = `nnferry ${abilities.version}.`;
  part("starting").hidden = true;
  find("main", HTMLElement).hidden = false;
}

start().catch((error) => {
  part("starting").textContent = `The converter cannot start in this browser, which may be too old: ${error.message}`;
});
