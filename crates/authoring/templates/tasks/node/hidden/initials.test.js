import assert from "node:assert/strict";
import { test } from "node:test";

import { initials } from "./initials.js";

test("takes each first letter in upper case", () => {
  assert.equal(initials("Ada lovelace"), "AL");
});

test("ignores extra white space", () => {
  assert.equal(initials("  Alan \t Turing "), "AT");
});

test("no word gives nothing", () => {
  assert.equal(initials(" "), "");
});
