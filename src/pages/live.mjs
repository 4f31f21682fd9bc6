// Keeps the page of an unfinished run current. The server draws each part; this only swaps them.

/** @param {Document} page */
const partsOf = (page) => [...page.querySelectorAll("main > [id]")];

/** Each part as the server last drew it, whatever the reader has opened since. */
const drawn = new Map(partsOf(document).map((part) => [part.id, part.outerHTML]));

/** @param {Element} part */
function swap(part) {
  const old = document.getElementById(part.id);
  if (!old || drawn.get(part.id) === part.outerHTML) return;
  drawn.set(part.id, part.outerHTML);
  const open = [...old.querySelectorAll("details[open]")].map((details) => details.id);
  const focused = old.contains(document.activeElement) && document.activeElement?.closest("details");
  old.replaceWith(part);
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  if (focused) document.getElementById(focused.id)?.querySelector("summary")?.focus();
}

let pause = Number(document.body.dataset.refresh);
while (pause) {
  await new Promise((resolve) => setTimeout(resolve, pause * 1000));
  if (document.hidden) continue;
  try {
    const answer = await fetch(location.href);
    if (answer.status === 401) location.reload();
    if (!answer.ok) continue;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    partsOf(page).forEach(swap);
    document.title = page.title;
    pause = Number(page.body.dataset.refresh);
  } catch (error) {
    console.info("The service is away; trying again.", error);
  }
}
