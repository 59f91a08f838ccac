// What the page passes about. The server's side of these is in ../routes.

type Kind = "video" | "photo" | "sound";
type Edge = "start" | "end";

/** In seconds from the start of playback; the end is left out. */
interface Span {
  start: number;
  end: number;
}

/** A span of a file: what a hit, a listed file and a select have in common. `time` is the frame that stands for it. */
interface Moment extends Span {
  id: string;
  path: string;
  kind: Kind;
  time: number;
  offline?: boolean;
  still?: string | null;
  query?: string | null;
}

interface Evidence {
  kind: string;
  time: number | null;
  text: string | null;
}

interface Hit extends Moment {
  duration: number;
  weak: boolean;
  confidence: number;
  timecode: string | null;
  evidence: Evidence[];
  copies: string[];
}

interface Answer {
  id: string;
  question: string;
  answer: string;
  sources: Hit[];
  notes: string[];
}

interface ListedFile extends Moment {
  duration: number;
  day: string | null;
}

interface FileListing {
  total: number;
  files: ListedFile[];
}

interface Subfolder {
  has_subfolders: boolean;
  path: string;
  name: string;
  files: number;
  offline: boolean;
}

interface Choice {
  value: string;
  count: number;
}

type Facets = Record<"camera" | "size" | "rate" | "tag", Choice[]>;

interface SavedSearch {
  name: string;
  fields: Record<string, string | number>;
}

/** How a file's frames are given timecode. */
interface Counter {
  start: number;
  rate: number;
  first_label: number;
  labels_per_frame: number;
  labels_per_second: number;
  drop: boolean;
}

interface Playback {
  id: string;
  path: string;
  kind: Kind;
  duration: number;
  offline: boolean;
  direct: boolean;
  stream_type: string;
  counter: Counter;
  details: Record<string, string>;
  copies: string[];
}

interface Frame extends Span {
  number: number;
}

interface FrameEdges {
  edges: number[];
  first_number: number | null;
}

interface Stretch extends Span {
  time: number;
  score: number | null;
}

interface Word extends Span {
  text: string;
}

interface Line extends Word {
  words: Word[];
}

/** A tag, note or rating of a span or, without one, of a whole file. */
interface Log {
  id: number;
  version: number;
  start: number | null;
  end: number | null;
  kind: "tag" | "note" | "rating";
  text: string | null;
  rating: number | null;
}

interface Tracks {
  stretches: Stretch[];
  cuts: number[];
  logs: Log[];
}

interface Project {
  id: number;
  name: string;
  count: number;
}

interface Select extends Moment {
  select: number;
  note: string;
  timecode: string | null;
  state: "present" | "offline" | "missing" | "changed";
}

interface Removal {
  undo: number | null;
}

interface Progress {
  task: string;
  done: number;
  total: number;
  fraction: number;
}

interface Problem {
  path: string;
  state: string;
  reason: string | null;
}

interface Status {
  files: number;
  hours: number;
  folders: string[];
  offline: string[];
  problem_count: number;
  indexing: Progress | null;
  exporting: Progress | null;
  waiting: string[];
  error: string | null;
  revision: number;
}

interface Window {
  ManagedMediaSource?: typeof MediaSource;
}
