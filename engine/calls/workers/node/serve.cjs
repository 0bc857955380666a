// A JavaScript worker's main loop, which runs in the user's Node.js: version 18 or later, with no packages.
//
// It speaks the protocol of the Python workers (../runtime/__init__.py), but reads requests from descriptor 3 and
// writes answers to descriptor 4, so that nothing which the user's code prints can reach them.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const fs = require("node:fs");
const net = require("node:net");
const { performance } = require("node:perf_hooks");

const { describeError, isOutage, shorten, MAX_TEXT } = require("./errors.cjs");
const { load, NoFunction } = require("./loading.cjs");
const { toJson } = require("./results.cjs");

const currentCall = new AsyncLocalStorage();
const exit = process.exit.bind(process);

function send(line) {
  // The write blocks, so that a finished call's answer is out before another call can hang the process.
  const bytes = Buffer.from(`${line}\n`);
  for (let written = 0; written < bytes.length; ) written += fs.writeSync(4, bytes, written);
}

/** One request from the parent. It is answered once, by whichever comes first: its result or an error of its own. */
class Call {
  constructor(id, describes) {
    Object.assign(this, { id, describes, answered: false, printed: "", started: performance.now() });
  }

  returned(value) {
    const seconds = this.seconds();
    this.answer(toJson(value), seconds, null, {}, false);
  }

  raised(error) {
    const [text, traceback] = describeError(error);
    if (this.describes) this.returned(error instanceof NoFunction ? error.problem : { error: text });
    else this.answer("null", this.seconds(), text, traceback ? { traceback } : {}, isOutage(error));
  }

  seconds() {
    return (performance.now() - this.started) / 1000;
  }

  answer(json, seconds, error, trace, outage) {
    if (this.answered) return;
    this.answered = true;
    if (this.printed) trace.printed = shorten(this.printed);
    send(`[[${this.id},${json},${toJson([seconds, error, trace, outage]).slice(1)}]`);
  }
}

async function answer(call, name, given) {
  try {
    const code = await load(name);
    if (call.describes) return call.returned({ fingerprint: code.fingerprint, files: code.files });
    call.started = performance.now();
    call.returned(await code.call(given));
  } catch (error) {
    call.raised(error);
  }
}

function capturePrints(stream) {
  const write = stream.write.bind(stream);
  stream.write = (chunk, ...rest) => {
    const call = currentCall.getStore();
    if (!call || call.answered) return write(chunk, ...rest);
    if (call.printed.length <= MAX_TEXT) call.printed += typeof chunk === "string" ? chunk : Buffer.from(chunk);
    if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
    return true;
  };
}

/** Fail the call whose timer or promise threw. Ending the process, as Node.js would, could fail another in its place. */
function failOwner(error) {
  const call = currentCall.getStore();
  if (call && !call.answered) call.raised(error);
  else process.stderr.write(`${describeError(error)[0]}\n`);
}

function main() {
  capturePrints(process.stdout);
  capturePrints(process.stderr);
  process.on("uncaughtException", failOwner);
  process.on("unhandledRejection", failOwner);
  process.exit = (code) => {
    const error = new Error(`The code called process.exit(${code ?? ""}).`);
    failOwner(error); // The code may catch the error, and must not go on to pass.
    throw error;
  };
  const requests = new net.Socket({ fd: 3, readable: true, writable: false }).setEncoding("utf8");
  let unread = "";
  requests.on("data", (text) => {
    unread += text;
    if (!text.includes("\n")) return;
    const lines = unread.split("\n");
    unread = lines.pop();
    for (const [id, name, given] of lines.flatMap((line) => JSON.parse(line))) {
      const call = new Call(id, given === null);
      currentCall.run(call, answer, call, name, given);
    }
  });
  requests.on("end", () => exit(0));
  send('\n{"fingerprint":""}');
}

main();
