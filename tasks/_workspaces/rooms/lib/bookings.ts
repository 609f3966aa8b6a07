/** Making, finding and cancelling bookings. */
import { ApiError } from "./errors";
import { getRoom } from "./rooms";
import { type Booking, type NewBooking, store } from "./store";
import { overlaps } from "./time";

export interface Filter {
  roomId?: string;
  date?: string;
}

/** Confirmed bookings, earliest first. */
export function listBookings({ roomId, date }: Filter): Booking[] {
  return store()
    .bookings.filter((booking) => booking.status === "confirmed")
    .filter((booking) => roomId === undefined || booking.roomId === roomId)
    .filter((booking) => date === undefined || booking.date === date)
    .sort((a, b) => a.date.localeCompare(b.date) || a.start.localeCompare(b.start));
}

export function getBooking(id: number): Booking {
  const booking = store().bookings.find((each) => each.id === id);
  if (!booking) throw new ApiError(404, "booking_not_found", `there is no booking ${id}`);
  return booking;
}

export function book(wanted: NewBooking): Booking {
  const room = getRoom(wanted.roomId);
  if (wanted.attendees > room.seats) {
    throw new ApiError(409, "too_small", `${room.name} seats ${room.seats}`);
  }
  const clash = listBookings(wanted).find((other) => overlaps(other, wanted));
  if (clash) {
    throw new ApiError(409, "clash", `${room.name} is taken from ${clash.start} to ${clash.end}`);
  }
  const { bookings } = store();
  const booking: Booking = { ...wanted, id: bookings.length + 1, status: "confirmed" };
  bookings.push(booking);
  return booking;
}

/** Cancelling twice is harmless. */
export function cancel(id: number): Booking {
  const booking = getBooking(id);
  booking.status = "cancelled";
  return booking;
}
