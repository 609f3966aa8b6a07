/** Checks values from outside. Each function returns its value typed, or throws a 400. */
import { invalid } from "./errors";
import type { NewBooking } from "./store";
import { CLOSES, OPENS, STEP_MINUTES, toMinutes } from "./time";

export function parseText(name: string, value: unknown): string {
  const text = typeof value === "string" ? value.trim() : "";
  if (text === "" || text.length > 120) throw invalid(`${name} must have 1 to 120 characters`);
  return text;
}

export function parseCount(name: string, value: unknown): number {
  if (typeof value !== "number" || !Number.isInteger(value) || value < 1) {
    throw invalid(`${name} must be a whole number, 1 or more`);
  }
  return value;
}

export function parseDate(name: string, value: unknown): string {
  if (typeof value !== "string" || Number.isNaN(Date.parse(value))) {
    throw invalid(`${name} must be a date, written YYYY-MM-DD`);
  }
  return value;
}

export function parseTime(name: string, value: unknown): string {
  if (typeof value !== "string" || !/^\d\d:[0-5]\d$/.test(value)) {
    throw invalid(`${name} must be a time, written HH:MM`);
  }
  if (value < OPENS || value > CLOSES || toMinutes(value) % STEP_MINUTES !== 0) {
    throw invalid(`${name} must be a quarter of an hour from ${OPENS} to ${CLOSES}`);
  }
  return value;
}

export function parseBooking(body: Record<string, unknown>): NewBooking {
  const booking = {
    roomId: parseText("roomId", body.roomId),
    date: parseDate("date", body.date),
    start: parseTime("start", body.start),
    end: parseTime("end", body.end),
    title: parseText("title", body.title),
    organiser: parseText("organiser", body.organiser),
    attendees: parseCount("attendees", body.attendees),
  };
  if (booking.end <= booking.start) throw invalid("end must be after start");
  return booking;
}
