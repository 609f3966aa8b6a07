import { freeSpans } from "@/lib/availability";
import { queryOf, respond, type WithId } from "@/lib/http";
import { parseDate } from "@/lib/parse";
import { getRoom } from "@/lib/rooms";

export function GET(request: Request, { params }: WithId) {
  return respond(async () => {
    const room = getRoom((await params).id);
    return Response.json(freeSpans(room.id, parseDate("date", queryOf(request).get("date"))));
  });
}
