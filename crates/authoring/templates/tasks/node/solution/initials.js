export function initials(name) {
  const words = name.split(/\s+/).filter(Boolean);
  return words.map(([first]) => first.toUpperCase()).join("");
}
