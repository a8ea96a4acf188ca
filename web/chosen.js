// The files that the user has chosen or dropped, and which of them is the model.

const MODEL = /\.(pt2|onnx|tflite|pnnx\.param|pt|pth|jit|torchscript|nnf)$/i;

/** @param {string} path */
export const lastPart = (path) => path.slice(path.lastIndexOf("/") + 1);

/** The model's own name, without a suffix. @param {string} path */
export const stemOf = (path) => lastPart(path).replace(MODEL, "") || "model";

/** @param {NamedFile} file */
export const isSamples = (file) => /\.np[yz]$/i.test(file.name);

/** @param {NamedFile} file */
const isModel = (file) => MODEL.test(file.name);

/** What systems and Git leave in folders. @param {NamedFile} file */
const isHidden = (file) => /\/\./.test(file.name);

/** @param {FileList} list @returns {NamedFile[]} */
export const pickedFiles = (list) => [...list].map((blob) => ({ name: blob.webkitRelativePath || blob.name, blob }));

/** @param {FileSystemEntry} entry @returns {Promise<NamedFile[]>} */
async function filesUnder(entry) {
  if (entry.isFile) {
    const blob = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
    return [{ name: entry.fullPath.slice(1), blob }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((...ends) => reader.readEntries(...ends));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
}

/** @param {DataTransfer} transfer @returns {Promise<NamedFile[]>} */
export async function droppedFiles(transfer) {
  const lists = [...transfer.items].map((item) => {
    const [entry, blob] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return filesUnder(entry);
    return blob ? [{ name: blob.name, blob }] : [];
  });
  return (await Promise.all(lists)).flat();
}

/**
 * New files join those that are there, so that a missing data file can follow its model. A second model starts anew:
 * it could otherwise take the first one's data file for its own.
 * @param {NamedFile[]} old
 * @param {NamedFile[]} added
 */
export function joinFiles(old, added) {
  const shown = added.filter((file) => !isHidden(file));
  const kept = old.some(isModel) && shown.some(isModel) ? [] : old;
  return [...new Map([...kept, ...shown].map((file) => [file.name, file])).values()];
}

/** The likeliest first. The library goes by content, so any file may be the model. @param {NamedFile[]} files */
export function candidates(files) {
  const rank = (/** @type {NamedFile} */ file) => Number(isModel(file)) - Number(isSamples(file));
  return [...files].sort((a, b) => rank(b) - rank(a) || b.blob.size - a.blob.size).map((file) => file.name);
}

/** The Hugging Face folder that these files are, or null. It needs Python. @param {NamedFile[]} files */
export function transformersFolder(files) {
  const config = files.find((file) => lastPart(file.name) === "config.json");
  if (!config || files.some(isModel) || !files.some((file) => file.name.endsWith(".safetensors"))) return null;
  return config.name.slice(0, -"/config.json".length) || ".";
}
