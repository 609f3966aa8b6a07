import { renderToStaticMarkup } from "react-dom/server";
import { beforeEach, expect, test } from "vitest";
import * as bookings from "@/app/api/bookings/route";
import * as one from "@/app/api/series/[id]/route";
import * as series from "@/app/api/series/route";
import RoomPage from "@/app/rooms/[id]/page";
import { resetStore } from "@/lib/store";
import { book, call, cancel, MEETING, outcome, tryToBook } from "./client";

beforeEach(resetStore);

const WEEKLY = { ...MEETING, repeat: { unit: "week", count: 3 } };

function create(changes: object = {}) {
  return call(series.POST, { body: { ...WEEKLY, ...changes } });
}

function days({ body }: { body: { bookings: { date: string }[] } }) {
  return body.bookings.map((booking) => booking.date).join(" ");
}

test.each([
  ["2025-06-19", { unit: "day", count: 3 }, "2025-06-19 2025-06-20 2025-06-23"],
  ["2025-06-21", { unit: "day", until: "2025-06-24" }, "2025-06-23 2025-06-24"],
  ["2025-12-24", { unit: "week", until: "2026-01-13" }, "2025-12-24 2025-12-31 2026-01-07"],
  [
    "2025-06-18",
    { unit: "week", every: 2, weekdays: ["sun", "mon", "thu"], count: 4 },
    "2025-06-19 2025-06-22 2025-06-30 2025-07-03",
  ],
  ["2025-06-22", { unit: "week", every: 2, weekdays: ["mon"], count: 1 }, "2025-06-30"],
  ["2025-01-31", { unit: "month", count: 3 }, "2025-01-31 2025-03-31 2025-05-31"],
  [
    "2025-11-30",
    { unit: "month", every: 3, until: "2026-08-30" },
    "2025-11-30 2026-05-30 2026-08-30",
  ],
  ["2028-02-29", { unit: "month", every: 12, count: 2 }, "2028-02-29 2032-02-29"],
])("from %s, %j gives the right dates", async (date, repeat, expected) => {
  expect(days(await create({ date, repeat }))).toBe(expected);
});

test.each([
  null,
  { unit: "year", count: 2 },
  { unit: "week" },
  { unit: "week", count: 2, until: "2025-07-01" },
  { unit: "week", count: 53 },
  { unit: "week", count: 0 },
  { unit: "week", until: "2025-06-15" },
  { unit: "day", until: "9999-01-01" },
  { unit: "week", every: 13, count: 2 },
  { unit: "day", every: 2, count: 2 },
  { unit: "week", weekdays: [], count: 2 },
  { unit: "week", weekdays: ["monday"], count: 2 },
  { unit: "month", weekdays: ["mon"], count: 2 },
])("a repeat of %j is refused", async (repeat) => {
  expect(await outcome(series.POST, { body: { ...MEETING, repeat } })).toBe("400 invalid");
});

test("a series of 52 is made of ordinary bookings", async () => {
  await book({ roomId: "alder" });
  const made = await create({ repeat: { unit: "week", count: 52 } });
  expect(made).toMatchObject({ status: 201, body: { id: 1, skipped: [] } });
  expect(made.body.bookings).toHaveLength(52);
  expect(made.body.bookings[0]).toEqual({ ...MEETING, id: 2, status: "confirmed", seriesId: 1 });
  expect((await call(bookings.GET, { query: "room=alder" })).body[0]).not.toHaveProperty(
    "seriesId",
  );
  expect(await tryToBook({ date: "2025-06-23" })).toBe("409 clash");
});

test("clashes book nothing, unless they may be skipped", async () => {
  await book({ date: "2025-06-30" });
  await book({ date: "2025-06-23" });
  const dates = ["2025-06-23", "2025-06-30"];
  expect(await create()).toMatchObject({ status: 409, body: { error: "clash", dates } });
  expect((await call(bookings.GET)).body).toHaveLength(2);
  const made = await create({ skipClashes: true });
  expect([made.body.id, days(made), made.body.skipped]).toEqual([1, "2025-06-16", dates]);
  expect((await create({ skipClashes: true })).body.dates).toEqual(["2025-06-16", ...dates]);
});

test.each([
  [{ roomId: "hazel", skipClashes: true }, "409 too_small"],
  [{ roomId: "oak" }, "404 room_not_found"],
  [{ skipClashes: "yes" }, "400 invalid"],
])("a series with %j is refused", async (changes, expected) => {
  expect(await outcome(series.POST, { body: { ...WEEKLY, ...changes } })).toBe(expected);
});

test("meetings are cancelled singly, from a date, or all together", async () => {
  const made = await create({ repeat: { unit: "week", count: 4 } });
  await create({ roomId: "alder" });
  await cancel(made.body.bookings[0].id);
  expect(days(await call(one.GET, { id: 1 }))).toBe("2025-06-23 2025-06-30 2025-07-07");
  expect(await outcome(one.DELETE, { id: 1, query: "from=soon" })).toBe("400 invalid");
  expect(days(await call(one.DELETE, { id: 1, query: "from=2025-06-30" }))).toBe("2025-06-23");
  expect(days(await call(one.DELETE, { id: 1 }))).toBe("");
  expect((await call(bookings.GET)).body).toHaveLength(3);
});

test("changes reach every confirmed meeting, and add up", async () => {
  await cancel((await create()).body.bookings[1].id);
  await book({ date: "2025-06-23" });
  await call(one.PATCH, { id: 1, body: { end: "12:00", title: "Review" } });
  const changed = await call(one.PATCH, { id: 1, body: { start: "11:30" } });
  const meeting = { start: "11:30", end: "12:00", title: "Review" };
  expect(changed.body.bookings).toMatchObject([
    { ...meeting, id: 1, date: "2025-06-16" },
    { ...meeting, id: 3, date: "2025-06-30" },
  ]);
  expect(await tryToBook()).toBe("201");
});

test.each([
  [{ roomId: "alder" }, { error: "clash", dates: ["2025-06-30"] }],
  [{ attendees: 9 }, { error: "too_small" }],
  [{ start: "12:00" }, { error: "invalid" }],
  [{ date: "2025-06-17" }, { error: "invalid" }],
])("a change of %j is refused whole", async (body, refusal) => {
  const made = await create();
  await book({ roomId: "alder", date: "2025-06-30" });
  expect((await call(one.PATCH, { id: 1, body })).body).toMatchObject(refusal);
  expect((await call(one.GET, { id: 1 })).body).toEqual(made.body);
});

test("an unknown series is not found", async () => {
  expect(await outcome(one.GET, { id: 1 })).toBe("404 series_not_found");
  expect(await outcome(one.DELETE, { id: 1 })).toBe("404 series_not_found");
  expect(await outcome(one.PATCH, { id: 1, body: {} })).toBe("404 series_not_found");
});

test("the room's page marks recurring meetings", async () => {
  await create();
  await book({ start: "14:00", end: "15:00", title: "Once" });
  const page = await RoomPage({
    params: Promise.resolve({ id: "cedar" }),
    searchParams: Promise.resolve({ date: MEETING.date }),
  });
  const text = renderToStaticMarkup(page).replace(/<[^>]*>/g, "");
  expect(text).toContain("Planning (recurring)");
  expect(text).not.toContain("Once (recurring)");
});
