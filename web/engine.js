// Runs tasks in workers. Both parts are fetched once, here, so the page needs no network afterwards.

/** @param {string} name */
async function download(name) {
  const response = await fetch(new URL(name, import.meta.url));
  if (!response.ok) throw new Error(`${name}: ${response.status} ${response.statusText}`);
  return response.arrayBuffer();
}

async function load() {
  const [code, script] = await Promise.all([download("nnferry.wasm"), download("worker.js")]);
  const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  return { module: await WebAssembly.compile(code), address };
}

const loaded = load();

/**
 * Each task gets a new worker, since only ending one gives its memory back, or stops it.
 * @param {Task} task
 * @param {AbortSignal} [signal]
 * @param {(progress: Progress) => void} [onProgress] an empty stage is one of unknown length
 * @returns {Promise<Outcome | null>} null once it is stopped
 */
export async function run(task, signal, onProgress) {
  const { module, address } = await loaded;
  if (signal?.aborted) return null;
  const worker = new Worker(address);
  try {
    return await new Promise((resolve) => {
      signal?.addEventListener("abort", () => resolve(null));
      worker.onerror = ({ message }) =>
        resolve({
          status: 6,
          error: `the converter did not start: ${message}`,
          text: "",
          json: null,
          notes: [],
          written: [],
        });
      worker.onmessage = (/** @type {MessageEvent<Message>} */ { data }) => {
        if ("outcome" in data) resolve(data.outcome);
        else if (!signal?.aborted) onProgress?.(data.progress);
      };
      worker.postMessage({ module, task });
    });
  } finally {
    worker.terminate();
  }
}
