import { beforeEach, expect, test } from "vitest";
import * as route from "@/app/api/rooms/[id]/free/route";
import { resetStore, store } from "@/lib/store";
import { book, call, cancel, MEETING } from "./client";

beforeEach(resetStore);

async function free() {
  const { body } = await call(route.GET, { id: "cedar", query: "date=2025-06-16" });
  return body.map((span: { start: string; end: string }) => `${span.start}-${span.end}`);
}

test("the order in which meetings were booked does not matter", async () => {
  await book({ start: "14:00", end: "15:00" });
  await book();
  expect(await free()).toEqual(["08:00-10:00", "11:00-14:00", "15:00-18:00"]);
});

test("a cancelled meeting frees its time", async () => {
  await cancel(await book());
  expect(await free()).toEqual(["08:00-18:00"]);
});

test("meetings at opening and closing leave no empty stretch", async () => {
  await book({ start: "08:00", end: "09:00" });
  await book({ start: "17:00", end: "18:00" });
  expect(await free()).toEqual(["09:00-17:00"]);
});

test("meetings that touch leave no empty stretch", async () => {
  await book();
  store().bookings.push({ ...MEETING, start: "11:00", end: "12:00", id: 2, status: "confirmed" });
  expect(await free()).toEqual(["08:00-10:00", "12:00-18:00"]);
});

test("a full day has no free time", async () => {
  await book({ start: "08:00", end: "18:00" });
  expect(await free()).toEqual([]);
});

test("other rooms and days do not count", async () => {
  await book({ roomId: "alder" });
  await book({ date: "2025-06-17" });
  expect(await free()).toEqual(["08:00-18:00"]);
});
