import { beforeEach, expect, test } from "vitest";
import { resetStore } from "@/lib/store";
import { book, tryToBook } from "./client";

beforeEach(resetStore);

test.each([
  ["11:00", "12:00", "201"],
  ["09:00", "10:00", "201"],
  ["10:45", "12:00", "409 clash"],
  ["09:00", "10:15", "409 clash"],
  ["10:00", "11:00", "409 clash"],
  ["10:15", "10:30", "409 clash"],
  ["09:00", "12:00", "409 clash"],
])("beside a meeting from 10 to 11, %s to %s gives %s", async (start, end, expected) => {
  await book();
  expect(await tryToBook({ start, end })).toBe(expected);
});

test("a gap can be filled exactly", async () => {
  await book();
  await book({ start: "11:15", end: "12:00" });
  expect(await tryToBook({ start: "11:00", end: "11:15" })).toBe("201");
});

test("other rooms and other days do not clash", async () => {
  await book();
  expect(await tryToBook({ roomId: "alder" })).toBe("201");
  expect(await tryToBook({ date: "2025-06-17" })).toBe("201");
});
