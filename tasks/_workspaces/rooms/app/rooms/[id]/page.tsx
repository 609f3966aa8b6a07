import { notFound } from "next/navigation";
import { Schedule } from "@/components/Schedule";
import { listBookings } from "@/lib/bookings";
import { ROOMS } from "@/lib/rooms";

interface Props {
  params: Promise<{ id: string }>;
  searchParams: Promise<{ date?: string }>;
}

export default async function RoomPage({ params, searchParams }: Props) {
  const { id } = await params;
  const room = ROOMS.find((each) => each.id === id) ?? notFound();
  // The Swedish locale writes dates as YYYY-MM-DD.
  const { date = new Date().toLocaleDateString("sv") } = await searchParams;
  return (
    <main>
      <h1>{`${room.name} on ${date}`}</h1>
      <Schedule bookings={listBookings({ roomId: room.id, date })} />
    </main>
  );
}
