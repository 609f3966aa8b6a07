import { book, listBookings } from "@/lib/bookings";
import { bodyOf, queryOf, respond } from "@/lib/http";
import { parseBooking } from "@/lib/parse";

export function GET(request: Request) {
  return respond(() => {
    const query = queryOf(request);
    const roomId = query.get("room") ?? undefined;
    return Response.json(listBookings({ roomId, date: query.get("date") ?? undefined }));
  });
}

export function POST(request: Request) {
  return respond(async () => {
    const booking = book(parseBooking(await bodyOf(request)));
    return Response.json(booking, { status: 201 });
  });
}
