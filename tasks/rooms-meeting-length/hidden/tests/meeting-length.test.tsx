import { renderToStaticMarkup } from "react-dom/server";
import { beforeEach, expect, test } from "vitest";
import { Schedule } from "@/components/Schedule";
import { listBookings } from "@/lib/bookings";
import { resetStore } from "@/lib/store";
import { book } from "./client";

beforeEach(resetStore);

test.each([
  ["08:15", "15 min"],
  ["08:45", "45 min"],
  ["09:00", "1 h"],
  ["09:15", "1 h 15 min"],
  ["09:30", "1 h 30 min"],
  ["10:45", "2 h 45 min"],
  ["18:00", "10 h"],
])("a meeting from 08:00 to %s lasts %s", async (end, length) => {
  await book({ start: "08:00", end });
  const html = renderToStaticMarkup(<Schedule bookings={listBookings({})} />);
  expect(html).toContain(`>${length}<`);
});
