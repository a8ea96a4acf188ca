// What the page and its worker send each other, and the parts of the library's JSON that the page reads.

/** A file under the path by which the converter knows it. */
interface NamedFile {
  name: string;
  blob: Blob;
}

/** An option of the command line. A switch has no value. */
interface Setting {
  name: string;
  value?: string;
}

type Task =
  | { kind: "describe" }
  | { kind: "inspect"; files: NamedFile[]; settings: Setting[]; model: string }
  | { kind: "convert"; files: NamedFile[]; settings: Setting[]; model: string; output: string }
  | { kind: "pack"; files: NamedFile[]; output: string };

interface Outcome {
  /** The command's exit status. */
  status: number;
  error: string;
  text: string;
  json: unknown;
  notes: string[];
  written: NamedFile[];
}

interface Progress {
  stage: string;
  share: number;
}

type Message = { progress: Progress } | { outcome: Outcome };

interface Target {
  name: string;
  suffix: string;
  options: string;
  devices: string[];
  releases: string[];
}

interface KnownOption {
  name: string;
  isSwitch: boolean;
  commands: string[];
}

interface Abilities {
  version: string;
  targets: Target[];
  options: KnownOption[];
}

interface Port {
  name: string;
  dtype: string;
  shape: (number | string | null)[] | null;
  sequence: boolean;
}

interface Verdict {
  supported: boolean;
  reason: string | null;
  offloads?: { device: string; operators: number; declined: { op: string; count: number; reason: string }[] }[];
}

interface Entry {
  entry?: string;
  inputs: Port[];
  outputs: Port[];
}

/** A stored bundle has only its format and its ports. */
interface Inspection extends Entry {
  format: string;
  opset?: number;
  nodes?: number;
  parameters?: number;
  flops?: number | string | null;
  other_entries?: Entry[];
  targets?: Record<string, Verdict>;
  devices?: Record<string, Verdict>;
}
