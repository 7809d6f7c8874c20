// The JSON of protos/gapless/page/v1/page.proto, as far as the page reads it.

interface Replication {
  child: string;
  peer: string;
  address: string;
  connected: boolean;
  completion?: number;
  backfillSamplesPerSecond: number;
  timeLeft?: string;
  completeUntil?: string;
  lastContact?: string;
  clockSkew?: string;
  paused: boolean;
  fault: string;
}

interface Denial {
  child: string;
  address: string;
  call: string;
  reason: string;
  lastTime?: string;
}

interface ParentStatus {
  name: string;
  version: string;
  started?: string;
  shard: string;
  store?: {
    diskBytes: string;
    series: string;
    fault: string;
    readOnly: boolean;
    pendingRemoval?: {samples: string; bytes: string; due: string};
  };
  targets: {address: string; lastError: string}[];
  forwards: {url: string; fault: string; setAsideSamples: string; lastLoss?: string}[];
  access?: {faults: string[]; denials: Denial[]};
  sites?: {waiting: number; waitingSites: {child: string; enrolled: string}[]; fault: string};
  hasUnheardSibling?: boolean;
  discovery: {source: string; fault: string}[];
}

interface GapTotals {
  pendingSeconds: number;
  skippedSeconds: number;
  lostSeconds: number;
}

interface ChildRow {
  replication: Replication;
  state: string;
  lagSeconds?: number;
  labels: Record<string, string>;
  gaps?: GapTotals;
}

interface Fleet {
  now: string;
  ageSeconds: number;
  parent: ParentStatus;
  unreachableTargets: number;
  silentAddresses: number;
  onlyChild: string;
  states: Record<string, number | undefined>;
  childrenWithLosses: number;
  childrenEndedEarly: number;
  childrenUnsurveyed: number;
  lagSeconds?: number;
  secondsLeft?: number;
  matches: number;
  children: ChildRow[];
}

interface Span {
  after: number;
  before: number;
}

interface GapGroup {
  state: string;
  explanation: string;
  charts: number;
  hasUnnamedCharts: boolean;
  seconds: number;
  reason: number;
  spans: Span[];
}

interface Timeline {
  range: Span;
  held: number[];
  pending: number[];
  skipped: number[];
  lost: number[];
  silent: number[];
  unchecked: number[];
  isChecking: boolean;
}

interface ChildDetail {
  now: string;
  ageSeconds: number;
  parent: string;
  row: ChildRow;
  charts: number;
  series: number;
  extent?: Span;
  timeline: Timeline;
  gaps: GapGroup[];
}

interface CoverageGroup {
  state: string;
  explanation: string;
  charts: number;
  seconds: number;
  spans: Span[];
}

interface CoverageSummary {
  charts: number;
  samples: string;
  groups: CoverageGroup[];
  isPartial: boolean;
}

interface ChartRow {
  name: string;
  job: string;
  instance: string;
  selector: string;
  series: number;
  gaps: GapTotals;
}

interface ChartList {
  matches: number;
  charts: ChartRow[];
  page: number;
  earlier: number;
  gapExplanation: string;
}

interface Line {
  labels: string;
  firstTimes: number[];
  lastTimes: number[];
  lastValue: number | string;
  lows: (number | "NaN")[];
  highs: (number | "NaN")[];
  breaks: number[];
  nans: number[];
  positiveInfinities: number[];
  negativeInfinities: number[];
}

interface Lack {
  state: string;
  explanation: string;
  children: string[];
  childCount: number;
  seconds: number;
  spans: Span[];
  shades: Span[];
}

interface Plot {
  help: string;
  sharedLabels: string;
  matches: number;
  lines: Line[];
  stepMillis: number;
  isSelector: boolean;
  hasCounters: boolean;
  hasHistograms: boolean;
  percentileQuery: string;
  lacks: Lack[];
  notes: string[];
}

interface Routes {
  fleet: Fleet;
  child: ChildDetail;
  coverage: CoverageSummary;
  charts: ChartList;
  plot: Plot;
}
