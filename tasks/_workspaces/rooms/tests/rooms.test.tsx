import { renderToStaticMarkup } from "react-dom/server";
import { beforeEach, expect, test } from "vitest";
import * as bookings from "@/app/api/bookings/route";
import * as free from "@/app/api/rooms/[id]/free/route";
import * as rooms from "@/app/api/rooms/route";
import { Schedule } from "@/components/Schedule";
import { listBookings } from "@/lib/bookings";
import { resetStore } from "@/lib/store";
import { book, call, cancel, tryToBook } from "./client";

beforeEach(resetStore);

test("bookings are listed earliest first", async () => {
  const late = await book({ start: "14:00", end: "15:00" });
  const early = await book();
  const { body } = await call(bookings.GET, { query: "room=cedar&date=2025-06-16" });
  expect(body).toMatchObject([{ id: early }, { id: late }]);
});

test("a room cannot be booked twice at once, until the first is cancelled", async () => {
  const id = await book();
  expect(await tryToBook({ start: "10:30", end: "11:30" })).toBe("409 clash");
  await cancel(id);
  expect(await tryToBook({ start: "10:30", end: "11:30" })).toBe("201");
});

test.each([
  [{ attendees: 9 }, "409 too_small"],
  [{ roomId: "oak" }, "404 room_not_found"],
  [{ start: "07:45" }, "400 invalid"],
  [{ end: "10:50" }, "400 invalid"],
  [{ end: "10:00" }, "400 invalid"],
  [{ title: " " }, "400 invalid"],
])("a booking with %o is refused", async (changes, expected) => {
  expect(await tryToBook(changes)).toBe(expected);
});

test("rooms that fit are listed smallest first", async () => {
  const { body } = await call(rooms.GET, { query: "seats=5&equipment=screen" });
  expect(body).toMatchObject([{ id: "cedar" }, { id: "alder" }]);
});

test("a room is free around its booking", async () => {
  await book();
  expect((await call(free.GET, { id: "cedar", query: "date=2025-06-16" })).body).toEqual([
    { start: "08:00", end: "10:00" },
    { start: "11:00", end: "18:00" },
  ]);
});

test("the schedule shows each meeting and its length", async () => {
  await book({ end: "10:45" });
  const html = renderToStaticMarkup(<Schedule bookings={listBookings({})} />);
  expect(html).toContain("<td>10:00–10:45</td><td>45 min</td><td>Planning</td>");
});
