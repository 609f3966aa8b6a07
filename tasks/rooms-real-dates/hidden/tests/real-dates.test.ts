import { beforeEach, expect, test } from "vitest";
import * as bookings from "@/app/api/bookings/route";
import * as free from "@/app/api/rooms/[id]/free/route";
import { resetStore } from "@/lib/store";
import { book, call, outcome, tryToBook } from "./client";

beforeEach(resetStore);

async function everywhere(date: string) {
  const query = new URLSearchParams({ date }).toString();
  return [
    await tryToBook({ date }),
    await outcome(bookings.GET, { query }),
    await outcome(free.GET, { id: "cedar", query }),
  ];
}

test.each([
  "2025-6-16",
  "2025-02-30",
  "2025-04-31",
  "2025-02-29",
  "2100-02-29",
  "2025-13-01",
  "2025-06-00",
  "2025-06-16T00:00:00Z",
  " 2025-06-16",
  "June 16, 2025",
  "2025-06",
  "",
])("'%s' is refused everywhere", async (date) => {
  expect(await everywhere(date)).toEqual(["400 invalid", "400 invalid", "400 invalid"]);
});

test.each(["2025-01-01", "2025-12-31", "2028-02-29"])("%s is accepted everywhere", async (date) => {
  expect(await everywhere(date)).toEqual(["201", "200", "200"]);
});

test("the list needs no date", async () => {
  await book();
  expect((await call(bookings.GET)).body).toHaveLength(1);
});
