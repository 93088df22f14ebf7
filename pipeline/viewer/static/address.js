// What a reload must not lose is kept after the # of the address.

export const recall = (name) => new URLSearchParams(location.hash.slice(1)).get(name);

export function remember(values) {
  const kept = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(values)) kept.set(name, value);
  history.replaceState(null, "", `#${kept}`);
}
