// Prints what the trace engine of Chrome's developer tools finds in a trace. Run it beside node_modules.
import { createRequire } from "node:module";
import { dirname } from "node:path";

const engine = dirname(createRequire(`${process.cwd()}/`).resolve("@paulirish/trace_engine/package.json"));
const { analyzeTrace } = await import(`${engine}/analyze-trace.mjs`);
const { data } = (await analyzeTrace(process.argv[2])).parsedTrace;
const threads = [...data.Renderer.processes.values()].flatMap((one) => [...one.threads.values()]);
console.log(JSON.stringify(Object.fromEntries(threads.map(({ name, entries }) => [
  name, entries.filter(({ dur }) => dur).map(({ name: slice, ts, dur }) => [slice, ts, dur]),
]))));
