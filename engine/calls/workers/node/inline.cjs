// Makes an async function of inline JavaScript text. If its last statement is an expression, that is its result.
//
// Node.js exposes no parser, so each question about the text is answered by whether some variant of it compiles.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const vm = require("node:vm");

const AsyncFunction = (async () => {}).constructor;
// Inline text counts as a file in the project's folder, so that `require` and `import()` resolve from there.
const FILE = path.join(process.cwd(), "<code>.cjs");
const CONTINUES_EXPRESSION = /^(?:\s|\/\/.*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*(?:[([`+-]|\/[^/*])/;

function compiles(body) {
  try {
    return Boolean(new AsyncFunction(body));
  } catch {
    return false;
  }
}

/** Return a function's body that runs `before` and returns `last`, or null unless `last` is one whole expression. */
function returning(before, last) {
  // Only one statement fits between `do` and `while`. After the comma it may start with a line break or a brace.
  const body = `${before} do return 0, ${last}\nwhile (false)`;
  if (!compiles(body) || !compiles(before)) return null;
  // A line that starts with a bracket or a sign goes on from an expression that has no semicolon.
  return CONTINUES_EXPRESSION.test(last) && compiles(`${before}\n* 1`) ? null : body;
}

/** Return the body of the function that inline text stands for. Throws SyntaxError. */
function bodyOf(text) {
  let body = returning("", text);
  if (body) return body;
  if (!compiles(text)) {
    // The function is left open, so that the error for unfinished text doesn't name a brace that the user never wrote.
    new vm.Script(`async function code() {${text}`);
    new AsyncFunction(text);
  }
  for (const { index } of text.matchAll(/[;}\n]/g)) {
    if ((body = returning(text.slice(0, index + 1), text.slice(index + 1)))) return body;
  }
  return text;
}

/** Return an async function of the named arguments, in which `fn` and `require` are defined. Throws SyntaxError. */
function compileInline(text, names, fn) {
  const inline = Object.assign(new Module(FILE), { filename: FILE, paths: Module._nodeModulePaths(process.cwd()) });
  inline._compile(`module.exports = (fn) => async function (${names.join(", ")}) {${bodyOf(text)}\n}`, FILE);
  return inline.exports(fn);
}

module.exports = { compileInline, FILE };
