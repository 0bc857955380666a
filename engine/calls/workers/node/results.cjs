// Converts what the user's code returns to JSON text, with the limits of ../runtime/results.py.
"use strict";

const { types } = require("node:util");

const { Problem } = require("./errors.cjs");

const MAX_DEPTH = 100;
const MAX_OUTPUT_MB = 10;

function unstorable(what, hint = "Return text, numbers, booleans, arrays or objects.") {
  return new Problem(`The code returned ${what}, which can't be stored. ${hint}`);
}

/** Return a value as JSON text. Unlike `JSON.stringify`, this never turns NaN, a promise or a set into something else. */
function toJson(result) {
  let bytesLeft = MAX_OUTPUT_MB * 1e6 + 2;

  function counted(json) {
    bytesLeft -= Buffer.byteLength(json);
    if (bytesLeft < 0) {
      throw new Problem(`The code returned more than ${MAX_OUTPUT_MB} MB. Return only the part that is scored.`);
    }
    return json;
  }

  function convert(given, depth) {
    const value = typeof given?.toJSON === "function" ? given.toJSON() : given;
    if (value === undefined || value === null) return counted("null");
    // Cutting a string can leave half of a surrogate pair, which UTF-8 can't encode.
    if (typeof value === "string") return counted(JSON.stringify(value.replace(/\p{Surrogate}/gu, "\uFFFD")));
    if (typeof value === "number" && !Number.isFinite(value)) {
      return counted(`{"$float":"${Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf"}"}`);
    }
    if (typeof value === "bigint" && `${value}`.length > 4000) throw unstorable("an integer of over 4,000 digits");
    if (typeof value === "function" || typeof value === "symbol") throw unstorable(`a ${typeof value}`);
    if (typeof value !== "object") return counted(`${value}`);
    if (types.isBoxedPrimitive(value)) return convert(value.valueOf(), depth);
    if (types.isPromise(value)) throw unstorable("a promise inside another value", "Await it.");
    if (types.isNativeError(value)) throw unstorable(`the error "${value.message}"`, "Throw it instead.");
    if (depth >= MAX_DEPTH) {
      throw unstorable(`a value that holds itself, or is nested more than ${MAX_DEPTH} levels deep`);
    }
    if (!types.isMap(value) && Symbol.iterator in value) {
      return counted("[") + Array.from(value, (item) => convert(item, depth + 1)).join(",") + counted("]");
    }
    const entries = types.isMap(value) ? [...value] : Object.entries(value);
    const members = entries
      .filter(([, item]) => item !== undefined && typeof item !== "function")
      .map(([key, item]) => `${convert(String(key), depth)}:${convert(item, depth + 1)}`);
    return counted("{") + members.join(",") + counted("}");
  }

  return convert(result, 0);
}

module.exports = { toJson };
