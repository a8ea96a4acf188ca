// Does one task with the library, and ends. Its files are Blobs, and `src/os/web.c` is the other half of them.
// The page starts it from memory, so it imports nothing.

const PAGE_SIZE = 1 << 16;
const PIECE_SIZE = 32 << 20;
const PROGRESS_INTERVAL = 50; // ms
const NO_FILE = -1;

/**
 * @typedef {object} OpenFile
 * @property {Blob} blob
 * @property {Uint8Array<ArrayBuffer>[]} pending what has been written, and is not in the blob yet
 * @property {number} pendingSize
 * @property {number} position where the pending bytes go
 * @property {number} address of its copy in memory, or 0
 * @property {boolean} isWritten
 */

/** @type {WebAssembly.Memory} */
let memory;
/** @type {Record<string, (...numbers: number[]) => number>} */
let library;
/** @type {OpenFile[]} */
const files = [];
/** @type {Map<string, number>} */
const names = new Map();
/** @type {string[]} */
const notes = [];
let lastProgress = { stage: "", time: 0 };

/** @param {Message} message */
const tell = (message) => postMessage(message);

/** WebAssembly passes addresses as signed numbers. @param {number} address @param {number} [size] */
const bytesAt = (address, size) => new Uint8Array(memory.buffer, address >>> 0, size && size >>> 0);

/** @param {number} address */
function textAt(address) {
  const bytes = bytesAt(address);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, bytes.indexOf(0)));
}

/** Copies them into the library's memory, with a 0 after them. @param {Uint8Array} bytes */
function store(bytes) {
  const address = library.page_allocate(bytes.length + 1);
  if (!address) throw new RangeError("out of memory");
  bytesAt(address).set(bytes);
  return address;
}

/** @param {string} text */
const storeText = (text) => store(new TextEncoder().encode(text));

/** @param {string[]} texts */
const storeTexts = (texts) => store(new Uint8Array(Uint32Array.from(texts, storeText).buffer));

/** @param {string} stage @param {number} done @param {number} total */
function showProgress(stage, done, total) {
  const time = performance.now();
  if (!total || (stage === lastProgress.stage && time < lastProgress.time + PROGRESS_INTERVAL)) return;
  lastProgress = { stage, time };
  tell({ progress: { stage, share: done / total } });
}

/** @param {string} name @param {Blob} blob @param {boolean} isWritten */
function addFile(name, blob, isWritten) {
  names.set(name, files.length);
  return files.push({ blob, pending: [], pendingSize: 0, position: 0, address: 0, isWritten }) - 1;
}

/** @param {Blob} blob @param {number} start @param {number} size */
const readBlob = (blob, start, size) =>
  new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, start + size)));

/** The browser keeps a Blob outside the page's memory, and on disk if need be. @param {OpenFile} file */
function flush(file) {
  if (!file.pendingSize) return;
  const end = file.position + file.pendingSize;
  file.blob = new Blob([file.blob.slice(0, file.position), ...file.pending, file.blob.slice(end)]);
  Object.assign(file, { pending: [], pendingSize: 0, position: end });
}

/** New pages at the end of the memory, which the library's allocator never sees; or 0. @param {number} size */
function takePages(size) {
  try {
    return memory.grow(Math.ceil(size / PAGE_SIZE)) * PAGE_SIZE;
  } catch {
    return 0;
  }
}

/** A Blob that the browser had no room for says so only when it is read. @param {Blob} blob */
function isKept(blob) {
  try {
    return !blob.size || readBlob(blob, blob.size - 1, 1).length === 1;
  } catch {
    return false;
  }
}

/** @type {Record<string, (...numbers: number[]) => unknown>} */
const fileCalls = {
  find: (name) => names.get(textAt(name)) ?? NO_FILE,
  create: (name) => addFile(textAt(name), new Blob(), true),
  rename(from, to) {
    names.set(textAt(to), names.get(textAt(from)) ?? NO_FILE);
    names.delete(textAt(from));
  },
  remove: (name) => names.delete(textAt(name)),
  size: (file) => files[file].blob.size,
  read(file, offset, buffer, size) {
    const { blob, address } = files[file];
    if (offset + size > blob.size) return false;
    bytesAt(buffer).set(address ? bytesAt(address + offset, size) : readBlob(blob, offset, size));
    return true;
  },
  map(index) {
    const file = files[index];
    if (file.address) return file.address;
    file.address = takePages(file.blob.size);
    for (let done = 0; file.address && done < file.blob.size; done += PIECE_SIZE) {
      showProgress("reading", done, file.blob.size);
      bytesAt(file.address + done).set(readBlob(file.blob, done, PIECE_SIZE));
    }
    tell({ progress: { stage: "", share: 0 } });
    return file.address;
  },
  write(index, data, size) {
    const file = files[index];
    file.pending.push(bytesAt(data, size).slice());
    file.pendingSize += size;
    if (file.pendingSize >= PIECE_SIZE) flush(file);
  },
  seek(file, offset) {
    flush(files[file]);
    files[file].position = offset;
  },
  close(file) {
    flush(files[file]);
    return !files[file].isWritten || isKept(files[file].blob);
  },
  seconds: () => performance.now() / 1000,
};

/** @type {Record<string, (...numbers: number[]) => unknown>} */
const pageCalls = {
  note: (message) => notes.push(textAt(message)),
  progress: (stage, done, total) => showProgress(textAt(stage), done, total),
};

/** @returns {KnownOption[]} */
function knownOptions() {
  const options = [];
  for (let row = library.nnferry_option_at(0); row; row = library.nnferry_option_at(options.length)) {
    const [name, value, commands] = new Uint32Array(memory.buffer, row >>> 0, 3);
    options.push({ name: textAt(name), isSwitch: !value, commands: textAt(commands).split(" ") });
  }
  return options;
}

/** Makes the calls that the command does, and returns the status. @param {number} context @param {Task} task */
function callLibrary(context, task) {
  if (task.kind === "describe") return library.nnferry_targets(context);
  for (const { name, blob } of task.files) addFile(`/${name}`, blob, false);
  if (task.kind === "pack") {
    const paths = storeTexts(task.files.map((file) => file.name));
    return library.page_pack(context, paths, task.files.length, storeText(task.output));
  }
  for (const { name, value } of task.settings) {
    const status = library.nnferry_set(context, storeText(name), value === undefined ? 0 : storeText(value));
    if (status) return status;
  }
  if (task.kind === "inspect") return library.nnferry_inspect(context, storeText(task.model));
  return (
    library.nnferry_check_options(context, storeTexts([task.output]), 1) ||
    library.nnferry_convert(context, storeText(task.model), storeText(task.output))
  );
}

/** @param {WebAssembly.Module} module @param {Task} task @returns {Promise<Outcome>} */
async function perform(module, task) {
  const { exports } = await WebAssembly.instantiate(module, { files: fileCalls, page: pageCalls });
  memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  library = /** @type {typeof library} */ (exports);
  library._initialize();
  const context = library.nnferry_create();
  library.page_listen(context);
  const status = callLibrary(context, task);
  const json = JSON.parse(textAt(library.nnferry_json(context)));
  if (task.kind === "describe")
    Object.assign(json, { version: textAt(library.nnferry_version()), options: knownOptions() });
  const written = [...names]
    .filter(([, file]) => files[file].isWritten)
    .map(([name, file]) => ({ name: name.slice(1), blob: files[file].blob }));
  const [error, text] = [library.nnferry_error(context), library.nnferry_text(context)].map(textAt);
  return { status, error, text, json, notes, written };
}

/** What stopped the library in the middle of a call. @param {unknown} thrown @returns {Outcome} */
function outcomeOf(thrown) {
  const { name, message } = /** @type {Error} */ (thrown);
  const isUnreadable = name === "NotReadableError" || name === "NotFoundError";
  // A full stack is a RangeError too, or in Firefox an InternalError.
  const isExhausted = name === "RangeError" || name === "InternalError";
  let error = `internal error: ${message}`;
  if (isUnreadable) error = "a file has changed or moved since it was chosen; choose it again";
  if (isExhausted) error = `out of memory: ${message}`;
  return { status: isUnreadable || isExhausted ? 1 : 6, error, text: "", json: null, notes, written: [] };
}

self.onmessage = async ({ data }) => tell({ outcome: await perform(data.module, data.task).catch(outcomeOf) });
