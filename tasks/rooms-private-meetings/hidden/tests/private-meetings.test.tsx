import { renderToStaticMarkup } from "react-dom/server";
import { beforeEach, expect, test } from "vitest";
import * as booking from "@/app/api/bookings/[id]/route";
import * as bookings from "@/app/api/bookings/route";
import RoomPage from "@/app/rooms/[id]/page";
import { resetStore, store } from "@/lib/store";
import { book, call, cancel, MEETING, tryToBook } from "./client";

beforeEach(resetStore);

const SECRET = { ...MEETING, title: "Interview", organiser: "staff-9", private: true };
const MASKED = { ...SECRET, title: "Private", organiser: "Hidden", id: 1, status: "confirmed" };

test("the organiser sees the booking in full when making it", async () => {
  expect((await call(bookings.POST, { body: SECRET })).body).toMatchObject(SECRET);
});

test("reading, listing and cancelling hide it, and the store keeps it", async () => {
  const id = await book(SECRET);
  expect((await call(booking.GET, { id })).body).toEqual(MASKED);
  expect((await call(bookings.GET)).body).toEqual([MASKED]);
  expect((await cancel(id)).body).toEqual({ ...MASKED, status: "cancelled" });
  expect(store().bookings).toMatchObject([{ ...SECRET, status: "cancelled" }]);
});

test("the room's page hides it, and shows other meetings", async () => {
  await book(SECRET);
  await book({ start: "14:00", end: "15:00" });
  const page = await RoomPage({
    params: Promise.resolve({ id: "cedar" }),
    searchParams: Promise.resolve({ date: MEETING.date }),
  });
  const html = renderToStaticMarkup(page);
  expect(html).toMatch(/10:00.*Private.*Hidden.*Planning.*staff-1/);
  expect(html).not.toMatch(/Interview|staff-9/);
});

test("it still takes up the room", async () => {
  await book(SECRET);
  expect(await tryToBook()).toBe("409 clash");
});

test("a booking is not private unless it says so", async () => {
  expect((await call(booking.GET, { id: await book() })).body).toMatchObject({
    ...MEETING,
    private: false,
  });
});

test.each(["true", 1, null])("a private of %j is refused", async (value) => {
  expect(await tryToBook({ private: value })).toBe("400 invalid");
});
