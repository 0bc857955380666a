// Describes what the user's code threw, for a trial's error and its trace.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");

const MAX_TEXT = 20_000;
const ROOT = process.cwd() + path.sep;
// A frame of a stack, or the line that the stack of a syntax error starts with.
const PLACE = /^(?:\s+at (?:.*\(|async )?)?([^():]+\.[cm]?[jt]s:\d+)(?::\d+\)?)?$/;

/** An error of the worker's own, whose message is the trial's error as it stands. */
class Problem extends Error {}

/** Shorten long text, cutting between words because half a secret could not be masked. */
function shorten(text) {
  if (text.length <= MAX_TEXT) return text;
  let end = MAX_TEXT;
  while (end && !/\s/.test(text[end])) end -= 1;
  return `${text.slice(0, end)} [cut]`;
}

/** Return an error's summary, and its stack without the frames of Node.js and of the worker. */
function describeError(error) {
  if (error instanceof Problem) return [shorten(error.message), null];
  // A log is shared, and the place of the project on this disk means nothing elsewhere.
  const relative = (text) => text.replaceAll(pathToFileURL(ROOT).href, "").replaceAll(ROOT, "");
  try {
    if (typeof error?.stack !== "string") {
      return [shorten(`The code threw ${inspect(error, { maxStringLength: null })}`), null];
    }
    const isOurs = (line) => line.includes(__dirname) || /^\s+at (.*\()?(async )?node:/.test(line);
    const lines = error.stack.split("\n").filter((line) => !isOurs(line));
    const places = lines.filter((line) => !/node_modules|<code>/.test(line)).map((line) => PLACE.exec(relative(line)));
    const place = places.find(Boolean);
    const text = shorten(relative(`${error.name}: ${error.message}`.split("\nRequire stack:")[0]));
    return [place ? `${text} (${place[1]})` : text, shorten(relative(lines.join("\n")))];
  } catch {
    return ["The code threw a value that can't be shown.", null];
  }
}

/** True if the error says that a service is failing or busy, as those of HTTP clients and models' SDKs do. */
function isOutage(error) {
  const status = error?.status ?? error?.statusCode ?? error?.response?.status;
  return status === 408 || status === 429 || (Number.isInteger(status) && status >= 500 && status < 600);
}

module.exports = { describeError, isOutage, shorten, Problem, MAX_TEXT };
