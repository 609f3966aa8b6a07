import { cancel, getBooking } from "@/lib/bookings";
import { respond, type WithId } from "@/lib/http";

export function GET(_request: Request, { params }: WithId) {
  return respond(async () => Response.json(getBooking(Number((await params).id))));
}

export function DELETE(_request: Request, { params }: WithId) {
  return respond(async () => Response.json(cancel(Number((await params).id))));
}
