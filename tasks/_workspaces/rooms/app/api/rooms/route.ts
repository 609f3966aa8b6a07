import { queryOf, respond } from "@/lib/http";
import { findRooms } from "@/lib/rooms";

export function GET(request: Request) {
  return respond(() => {
    const query = queryOf(request);
    return Response.json(findRooms(Number(query.get("seats")), query.getAll("equipment")));
  });
}
