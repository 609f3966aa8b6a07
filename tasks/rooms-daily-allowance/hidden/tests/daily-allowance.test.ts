import { beforeEach, expect, test } from "vitest";
import * as booking from "@/app/api/bookings/[id]/route";
import { resetStore } from "@/lib/store";
import { book, call, cancel, tryToBook } from "./client";

beforeEach(resetStore);

const MORNING = { roomId: "alder", start: "09:00", end: "12:00" };
const QUARTER = { start: "15:00", end: "15:15" };

test("four hours are allowed over all rooms, and no more", async () => {
  await book(MORNING);
  expect(await tryToBook()).toBe("201");
  expect(await tryToBook(QUARTER)).toBe("409 over_allowance");
  expect(await tryToBook({ ...QUARTER, organiser: "staff-2" })).toBe("201");
  expect(await tryToBook({ ...QUARTER, date: "2025-06-17" })).toBe("201");
});

test("one long booking can be too much", async () => {
  expect(await tryToBook({ end: "14:15" })).toBe("409 over_allowance");
});

test("cancelling gives the time back", async () => {
  await cancel(await book({ end: "14:00" }));
  expect(await tryToBook(QUARTER)).toBe("201");
});

test("case does not make another organiser, and is kept", async () => {
  const id = await book({ end: "14:00", organiser: "Staff-1" });
  expect(await tryToBook({ ...QUARTER, organiser: "STAFF-1" })).toBe("409 over_allowance");
  expect((await call(booking.GET, { id })).body.organiser).toBe("Staff-1");
});

test.each([
  ["facilities", "201"],
  ["Facilities", "201"],
  ["facilities-2", "409 over_allowance"],
])("a whole day for %s gives %s", async (organiser, expected) => {
  expect(await tryToBook({ organiser, start: "08:00", end: "18:00" })).toBe(expected);
});

test("the other refusals come first", async () => {
  await book({ end: "14:00" });
  expect(await tryToBook()).toBe("409 clash");
  expect(await tryToBook({ roomId: "hazel" })).toBe("409 too_small");
});
