// Adds a run's log lines as they come, and reloads the page when the run's state changes.

const log = document.querySelector("#log");
const status = document.querySelector("#log-status");
const RETRY_MS = 3000;
/** The server sends the run's state twice a second. */
const SILENCE_MS = 10_000;
const LOST = "The connection to the server is lost, so this page may be out of date. Trying again…";
let watchdog;

function say(problem) {
  status.textContent = problem;
  status.hidden = problem === "";
}

function watch() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => status.hidden && say(LOST), SILENCE_MS);
}

function follow() {
  watch();
  const source = new EventSource(`${log.dataset.source}?cursor=${log.dataset.cursor}`);

  source.addEventListener("line", ({ data }) => {
    const { html, cursor } = JSON.parse(data);
    const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
    // The server has escaped it, as it does the lines that come with the page.
    log.insertAdjacentHTML("beforeend", html);
    log.dataset.cursor = cursor;
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  });

  source.addEventListener("state", ({ data }) => {
    say("");
    watch();
    if (data === log.dataset.state) return;
    source.close();
    location.reload();
  });

  // By itself, it would start again from the first cursor.
  source.addEventListener("error", async () => {
    source.close();
    const answer = await fetch(location.href, { method: "HEAD" }).catch(() => undefined);
    if (answer?.status === 401) say("You are signed out, so this page is out of date. Reload it to sign in.");
    else if (answer?.status === 404) say("This run is gone, or you may no longer see it.");
    else say(LOST);
    setTimeout(follow, RETRY_MS);
  });
}

log.scrollTop = log.scrollHeight;
follow();
