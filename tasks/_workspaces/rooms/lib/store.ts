/** Where bookings are kept. */
import type { Span } from "./time";

export interface NewBooking extends Span {
  roomId: string;
  date: string;
  title: string;
  organiser: string;
  attendees: number;
}

export interface Booking extends NewBooking {
  id: number;
  status: "confirmed" | "cancelled";
}

export interface Store {
  bookings: Booking[];
}

// Next.js bundles each route apart, so a plain module variable would not be shared between them.
const shared = globalThis as { roomsStore?: Store };

export function store(): Store {
  shared.roomsStore ??= { bookings: [] };
  return shared.roomsStore;
}

export function resetStore(): void {
  shared.roomsStore = undefined;
}
