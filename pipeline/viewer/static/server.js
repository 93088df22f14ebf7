// Asking the server, and saying so when it does not answer.

const banner = document.getElementById("gone");

// With a body, it is a change. A refusal is thrown, with the server's message.
export async function ask(route, body) {
  const change = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, answer;
  try {
    response = await fetch(route, change);
    answer = await response.json();
  } catch {
    banner.hidden = false;
    throw new Error("The viewer did not answer");
  }
  banner.hidden = true;
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Gives a function that passes a promise's outcome on only if no newer promise has been given since.
export function newestOnly() {
  let latest;
  return (promise) => {
    latest = promise;
    return new Promise((resolve) => promise.catch(() => {}).then(() => promise === latest && resolve(promise)));
  };
}
