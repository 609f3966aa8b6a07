const { initials } = require("./initials.js");

test("takes each first letter in upper case", () => {
  expect(initials("Ada lovelace")).toBe("AL");
});

test("ignores extra white space", () => {
  expect(initials("  Alan \t Turing ")).toBe("AT");
});

test("no word gives nothing", () => {
  expect(initials(" ")).toBe("");
});
