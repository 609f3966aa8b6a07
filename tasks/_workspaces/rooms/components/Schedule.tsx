import type { Booking } from "@/lib/store";
import { formatDuration, minutesIn } from "@/lib/time";

/** One room's bookings on one day. */
export function Schedule({ bookings }: { bookings: Booking[] }) {
  if (bookings.length === 0) return <p>Free all day</p>;
  return (
    <table>
      <thead>
        <tr>
          <th>Time</th>
          <th>Length</th>
          <th>Meeting</th>
          <th>Organiser</th>
        </tr>
      </thead>
      <tbody>
        {bookings.map((booking) => (
          <tr key={booking.id}>
            <td>{`${booking.start}–${booking.end}`}</td>
            <td>{formatDuration(minutesIn(booking))}</td>
            <td>{booking.title}</td>
            <td>{booking.organiser}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
