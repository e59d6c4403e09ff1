import assert from "node:assert/strict";
import test from "node:test";

import { countWords, greeting } from "./logic.js";

test("greets by name", () => {
  assert.equal(greeting(" Ann "), "Hello, Ann!");
  assert.throws(() => greeting(" "), RangeError);
});

test("counts words", () => {
  assert.equal(countWords("one two\nthree"), 3);
});
