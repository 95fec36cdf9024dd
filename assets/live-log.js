// Adds a run's log lines as they come, and reloads the page when the run's state changes.

const log = document.querySelector("#log");
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function follow() {
  const source = new EventSource(`${log.dataset.source}?cursor=${log.dataset.cursor}`);

  source.addEventListener("line", ({ data }) => {
    const { type, text, at, cursor } = JSON.parse(data);
    const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
    const item = Object.assign(element("li"), { className: type });
    item.append(element("time", at.slice(11, 19)), element("span", text));
    log.append(item);
    log.dataset.cursor = cursor;
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  });

  source.addEventListener("state", ({ data }) => {
    if (data === log.dataset.state) return;
    source.close();
    location.reload();
  });

  // By itself, it would start again from the first cursor.
  source.addEventListener("error", () => {
    source.close();
    setTimeout(follow, 3000);
  });
}

log.scrollTop = log.scrollHeight;
follow();
