import { expect, test } from "vitest";
import * as rooms from "@/app/api/rooms/route";
import { call, outcome } from "./client";

test.each([
  ["", ["hazel", "birch", "elm", "cedar", "alder"]],
  ["equipment=video", ["elm", "alder"]],
  ["equipment=video&equipment=whiteboard", ["alder"]],
  ["equipment=screen&equipment=screen", ["elm", "cedar", "alder"]],
  ["equipment=screen&equipment=piano", []],
  ["equipment=screen&equipment=whiteboard&seats=8", ["cedar", "alder"]],
  ["seats=13", []],
])("the query '%s' finds the rooms that fit", async (query, ids) => {
  expect((await call(rooms.GET, { query })).body).toMatchObject(ids.map((id) => ({ id })));
});

test.each(["four", "4x", "2.5", "0", "-1", ""])("seats of '%s' are refused", async (seats) => {
  expect(await outcome(rooms.GET, { query: `seats=${seats}` })).toBe("400 invalid");
});
