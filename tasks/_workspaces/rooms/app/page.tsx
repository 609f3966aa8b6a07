import Link from "next/link";
import { ROOMS } from "@/lib/rooms";

export default function Home() {
  return (
    <main>
      <h1>Rooms</h1>
      <ul>
        {ROOMS.map((room) => (
          <li key={room.id}>
            <Link href={`/rooms/${room.id}`}>{room.name}</Link>, {room.seats} seats
          </li>
        ))}
      </ul>
    </main>
  );
}
