import { beforeEach, expect, test } from "vitest";
import * as route from "@/app/api/rooms/[id]/calendar/route";
import { resetStore } from "@/lib/store";
import { book, cancel, outcome, send } from "./client";

beforeEach(resetStore);

const HEAD = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//Rooms//EN\r\n";

async function feed() {
  const response = await send(route.GET, { id: "cedar" });
  expect(response.headers.get("content-type")).toMatch(/^text\/calendar/);
  return response.text();
}

test("a room with no bookings has an empty calendar", async () => {
  expect(await feed()).toBe(`${HEAD}END:VCALENDAR\r\n`);
});

test("a booking becomes an event", async () => {
  await book({ start: "09:15" });
  const event = [
    "BEGIN:VEVENT",
    "UID:booking-1@rooms.example",
    "DTSTART:20250616T091500",
    "DTEND:20250616T110000",
    "SUMMARY:Planning",
    "LOCATION:Cedar",
    "END:VEVENT",
  ];
  expect(await feed()).toBe(`${HEAD}${event.join("\r\n")}\r\nEND:VCALENDAR\r\n`);
});

test("only the room's confirmed bookings appear, earliest first", async () => {
  await book({ date: "2025-06-17" });
  await cancel(await book());
  await book({ roomId: "alder" });
  await book();
  expect((await feed()).match(/booking-\d/g)).toEqual(["booking-4", "booking-1"]);
});

test("the title is escaped", async () => {
  await book({ title: "a,b;c\\d: e\r\nf\ng\rEND:VEVENT" });
  expect(await feed()).toContain("\r\nSUMMARY:a\\,b\\;c\\\\d: e\\nf\\ng\\nEND:VEVENT\r\n");
});

test.each([
  ["letters", "x".repeat(68)],
  ["accents", "é".repeat(120)],
  ["emoji", `x${"🎉".repeat(59)}`],
  ["commas", ",".repeat(120)],
])("a long title of %s is folded and survives", async (_, title) => {
  await book({ title });
  const text = await feed();
  const lengths = text.split("\r\n").map((line) => Buffer.byteLength(line));
  expect(Math.max(...lengths)).toBeLessThanOrEqual(75);
  expect(text.replaceAll("\r\n ", "")).toContain(`SUMMARY:${title.replaceAll(",", "\\,")}\r\n`);
});

test("an unknown room is not found", async () => {
  expect(await outcome(route.GET, { id: "oak" })).toBe("404 room_not_found");
});
