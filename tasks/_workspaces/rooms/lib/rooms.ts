/** The office's rooms. */
import { ApiError } from "./errors";

export interface Room {
  id: string;
  name: string;
  seats: number;
  equipment: string[];
}

export const ROOMS: readonly Room[] = [
  { id: "alder", name: "Alder", seats: 12, equipment: ["screen", "video", "whiteboard"] },
  { id: "birch", name: "Birch", seats: 4, equipment: ["whiteboard"] },
  { id: "cedar", name: "Cedar", seats: 8, equipment: ["screen", "whiteboard"] },
  { id: "elm", name: "Elm", seats: 4, equipment: ["screen", "video"] },
  { id: "hazel", name: "Hazel", seats: 2, equipment: [] },
];

export function getRoom(id: string): Room {
  const room = ROOMS.find((each) => each.id === id);
  if (!room) throw new ApiError(404, "room_not_found", `there is no room ${id}`);
  return room;
}

/** The rooms that fit a meeting, smallest first. */
export function findRooms(seats: number, equipment: string[]): Room[] {
  const equipped = (room: Room) =>
    equipment.length === 0 || equipment.some((item) => room.equipment.includes(item));
  return ROOMS.filter((room) => room.seats >= seats && equipped(room)).sort(
    (a, b) => a.seats - b.seats,
  );
}
