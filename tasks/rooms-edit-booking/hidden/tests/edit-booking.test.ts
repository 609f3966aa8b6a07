import { beforeEach, expect, test } from "vitest";
import * as route from "@/app/api/bookings/[id]/route";
import { resetStore } from "@/lib/store";
import { book, call, cancel, MEETING, outcome, tryToBook } from "./client";

beforeEach(resetStore);

test("a meeting can move within its own time", async () => {
  const id = await book();
  const changed = await call(route.PATCH, { id, body: { end: "11:30", title: " Review " } });
  expect(changed).toEqual({
    status: 200,
    body: { ...MEETING, end: "11:30", title: "Review", id, status: "confirmed" },
  });
  expect(await call(route.GET, { id })).toEqual(changed);
});

test("a move frees the old place and takes the new one", async () => {
  const id = await book();
  await call(route.PATCH, { id, body: { roomId: "alder", attendees: 12 } });
  expect(await tryToBook()).toBe("201");
  expect(await tryToBook({ roomId: "alder" })).toBe("409 clash");
});

test("an empty change is allowed", async () => {
  expect(await outcome(route.PATCH, { id: await book(), body: {} })).toBe("200");
});

test.each([
  [{ end: "14:30" }, "409 clash"],
  [{ roomId: "hazel" }, "409 too_small"],
  [{ attendees: 9, title: "Bigger" }, "409 too_small"],
  [{ roomId: "oak" }, "404 room_not_found"],
  [{ start: "12:00" }, "400 invalid"],
  [{ title: null }, "400 invalid"],
  [{ id: 7 }, "400 invalid"],
  [{ status: "cancelled" }, "400 invalid"],
  [{ colour: "red" }, "400 invalid"],
])("%j is refused and changes nothing", async (body, expected) => {
  const id = await book();
  await book({ start: "14:00", end: "15:00" });
  expect(await outcome(route.PATCH, { id, body })).toBe(expected);
  expect((await call(route.GET, { id })).body).toEqual({ ...MEETING, id, status: "confirmed" });
});

test("cancelled and unknown bookings cannot be changed", async () => {
  const id = await book();
  await cancel(id);
  expect(await outcome(route.PATCH, { id, body: { title: "Back" } })).toBe("409 cancelled");
  expect(await outcome(route.PATCH, { id: 9, body: {} })).toBe("404 booking_not_found");
});
