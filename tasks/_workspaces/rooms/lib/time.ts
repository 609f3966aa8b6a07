/** Times of day, written HH:MM, which also sort correctly as text. */

export const OPENS = "08:00";
export const CLOSES = "18:00";
export const STEP_MINUTES = 15;

export interface Span {
  start: string;
  end: string;
}

export function toMinutes(time: string): number {
  return Number(time.slice(0, 2)) * 60 + Number(time.slice(3));
}

export function minutesIn(span: Span): number {
  return toMinutes(span.end) - toMinutes(span.start);
}

export function overlaps(a: Span, b: Span): boolean {
  return a.start <= b.end && b.start <= a.end;
}

export function formatDuration(minutes: number): string {
  if (minutes < 60) return `${minutes} min`;
  return `${Math.round(minutes / 60)} h ${minutes % 60} min`;
}
