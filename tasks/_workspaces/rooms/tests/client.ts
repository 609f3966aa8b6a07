/** Calls route handlers as Next.js does, without a server. */
import * as booking from "@/app/api/bookings/[id]/route";
import * as bookings from "@/app/api/bookings/route";
import type { WithId } from "@/lib/http";

type Handler = (request: Request, context: WithId) => Response | Promise<Response>;

interface Call {
  id?: string | number;
  query?: string;
  body?: unknown;
}

export const MEETING = {
  roomId: "cedar",
  date: "2025-06-16",
  start: "10:00",
  end: "11:00",
  title: "Planning",
  organiser: "staff-1",
  attendees: 4,
};

export function send(handler: Handler, { id = "", query = "", body }: Call = {}) {
  const init = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const request = new Request(`http://localhost/?${query}`, init);
  return handler(request, { params: Promise.resolve({ id: String(id) }) });
}

export async function call(handler: Handler, options: Call = {}) {
  const response = await send(handler, options);
  return { status: response.status, body: await response.json() };
}

/** The status and error code of a call, such as "409 clash", or "200" if there is no error. */
export async function outcome(handler: Handler, options: Call = {}) {
  const { status, body } = await call(handler, options);
  return body.error ? `${status} ${body.error}` : `${status}`;
}

export function tryToBook(changes: object = {}) {
  return outcome(bookings.POST, { body: { ...MEETING, ...changes } });
}

/** Books MEETING with some changes, and returns the new id. */
export async function book(changes: object = {}): Promise<number> {
  const { status, body } = await call(bookings.POST, { body: { ...MEETING, ...changes } });
  if (status !== 201) throw new Error(`could not book: ${body.detail}`);
  return body.id;
}

export function cancel(id: number) {
  return call(booking.DELETE, { id });
}
