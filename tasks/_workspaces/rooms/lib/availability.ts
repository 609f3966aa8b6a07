/** When a room is free. */
import { store } from "./store";
import { OPENS, type Span } from "./time";

export function freeSpans(roomId: string, date: string): Span[] {
  const taken = store().bookings.filter((each) => each.roomId === roomId && each.date === date);
  const free: Span[] = [];
  let from = OPENS;
  for (const booking of taken) {
    free.push({ start: from, end: booking.start });
    from = booking.end;
  }
  free.push({ start: from, end: "18:00" });
  return free;
}
