// Imports the user's function, compiles their inline text, and fingerprints the project's files behind both.
"use strict";

const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const { Problem } = require("./errors.cjs");
const { compileInline, FILE } = require("./inline.cjs");

const ROOT = process.cwd();
// This also matches in comments and strings, which at worst adds a file to the fingerprint.
const IMPORT = /\b(?:from|import|require)\s*(?:\(\s*)?["'`]([^"'`\n]+)["'`]/g;

const loaded = new Map();
const sources = new Map();

class NoFunction extends Problem {
  constructor(name, owner) {
    super(`There is no export ${name}.`);
    const has = Object.keys(owner ?? {}).filter((key) => typeof owner[key] === "function");
    this.problem = { lacks: name, has };
  }
}

/** Return the code that a request names, as `{call, fingerprint, files}`. It is loaded on first use. */
async function load(request) {
  const { fingerprint, ...wanted } = JSON.parse(request);
  const key = JSON.stringify(wanted);
  if (!loaded.has(key)) loaded.set(key, prepare(wanted));
  const code = await loaded.get(key);
  if (fingerprint && fingerprint !== code.fingerprint) {
    throw new Problem("The code's files have changed since the run began. Start a new run.");
  }
  return code;
}

async function prepare({ text, file, name, arguments: names }) {
  const own = file && fs.realpathSync(path.resolve(ROOT, file));
  const fn = own ? findExport(await import(pathToFileURL(own)), name) : undefined;
  if (text === null && typeof fn !== "function") throw new Problem(`it is of type ${typeof fn}, not a function`);
  const run = text === null ? fn : compileInline(text, names, fn);
  const files = new Set([own, ...importsIn(FILE, text ?? "")].filter(Boolean));
  for (const each of files) for (const imported of sourceOf(each).imports) files.add(imported);
  const digests = [...files].map((each) => `${path.relative(ROOT, each)}\0${sourceOf(each).digest}`);
  return {
    call: (given) => run(...names.map((each) => given[each])),
    fingerprint: sha256(digests.sort().join("\0")).slice(0, 32),
    files: [...files].map((each) => path.relative(ROOT, each)),
  };
}

/** Return a module's export with a dotted name, or its default export if the name is empty. */
function findExport(namespace, name) {
  const steps = name ? name.split(".") : ["default"];
  // The default export of CommonJS is `module.exports`, where a transpiler puts the real default export.
  const inner = namespace.default;
  const isInner = name ? !(steps[0] in namespace) || inner?.[steps[0]] === namespace[steps[0]] : inner?.__esModule;
  let owner;
  let found = isInner && inner ? inner : namespace;
  for (const step of steps) {
    if (found?.[step] === undefined) throw new NoFunction(step, owner ? found : { ...inner, ...namespace });
    [owner, found] = [found, found[step]];
  }
  // A method keeps its object. Unlike `bind`, a proxy also keeps a class's static members.
  return typeof found === "function" ? new Proxy(found, { apply: (_, __, given) => found.apply(owner, given) }) : found;
}

/** Return a file's digest and its imports. They are kept, since Node.js also keeps the module that it first loaded. */
function sourceOf(file) {
  if (!sources.has(file)) {
    const content = fs.readFileSync(file);
    // CommonJS also tells what a file has required by a computed name.
    const required = (require.cache[file]?.children ?? []).map((child) => child.filename).filter(isOwn);
    sources.set(file, { digest: sha256(content), imports: [...importsIn(file, content.toString()), ...required] });
  }
  return sources.get(file);
}

function importsIn(file, source) {
  const { resolve } = createRequire(file);
  const resolved = [...source.matchAll(IMPORT)].map(([, name]) => {
    try {
      return resolve(name);
    } catch {
      return null; // The call that imports it will say so.
    }
  });
  return resolved.filter(isOwn);
}

/** True for a file of the user's own, as opposed to a built-in module or an installed package. */
function isOwn(file) {
  return Boolean(file) && path.isAbsolute(file) && !path.relative(ROOT, file).split(path.sep).includes("node_modules");
}

function sha256(data) {
  return createHash("sha256").update(data).digest("hex");
}

module.exports = { load, NoFunction };
