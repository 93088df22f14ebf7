const collator = new Intl.Collator(undefined, { numeric: true }); // slide 2 comes before slide 10

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cellOf = (row) => row.cells[heading.cellIndex];
  const hasFigures = "value" in cellOf(body.rows[0]).dataset;
  const keyOf = (row) => cellOf(row).dataset.value ?? cellOf(row).textContent.trim();
  const compare = hasFigures ? (a, b) => a - b : collator.compare;
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !hasFigures;

  const keyed = [...body.rows].map((row) => ({ row, key: keyOf(row) }));
  keyed.sort((a, b) => !a.key - !b.key || (ascending ? 1 : -1) * compare(a.key, b.key));
  body.replaceChildren(); // taking thousands of rows out one by one is slow
  for (const { row } of keyed) body.append(row);
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
