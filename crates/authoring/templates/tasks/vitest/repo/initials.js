export function initials(name) {
  throw new Error("not implemented");
}
