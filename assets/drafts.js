// Keeps what is typed into a form until the server has accepted it: through a refusal, a sign-in, a reload, or the
// sending of another form. Drafts stay in this tab, and signing out erases them.

const { viewer, path } = document.querySelector("main").dataset;
const forms = new Map(
  Array.from(document.querySelectorAll("form[data-form]"), (form) => [form.dataset.form, form]),
);
const PREFIX = `draft ${viewer} `;

const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];

function isChanged(field) {
  if (field.tagName !== "SELECT") return field.value !== field.defaultValue;
  return (
    field.selectedIndex !==
    Math.max(
      [...field.options].findIndex((option) => option.defaultSelected),
      0,
    )
  );
}

function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

function save(name, form) {
  const fields = fieldsOf(form).filter(isChanged);
  const typed = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  if (fields.length > 0) sessionStorage.setItem(PREFIX + name, JSON.stringify({ path, typed }));
  else sessionStorage.removeItem(PREFIX + name);
}

function restore(form, typed) {
  for (const field of fieldsOf(form).filter(({ name }) => Object.hasOwn(typed, name))) {
    field.value = typed[field.name];
    field.closest("details")?.setAttribute("open", "");
  }
  const discard = element("button", { type: "reset", className: "quiet" }, "Discard it");
  const note = element(
    "p",
    { className: "draft muted" },
    "What you typed is kept, and not yet stored. ",
    discard,
  );
  form.append(note);
  form.addEventListener("reset", () => {
    note.remove();
    fieldsOf(form)[0].focus();
  });
}

/** For a draft whose fields are no longer on its page, such as an answer to a question that someone else has closed. */
function showOrphan(name, typed) {
  const texts = Object.entries(typed).map(([field, value]) =>
    element("label", {}, field, element("textarea", { value, readOnly: true })),
  );
  const discard = element("button", { type: "button" }, "Discard it");
  const heading = element("h2", {}, "What you typed");
  const box = element(
    "section",
    { className: "card fields typed" },
    heading,
    ...texts,
    element("div", {}, discard),
  );
  discard.addEventListener("click", () => {
    sessionStorage.removeItem(PREFIX + name);
    box.remove();
  });
  document.querySelector("#messages").append(box);
}

function keepDrafts() {
  const accepted = document.querySelector("[data-accepted]");
  if (accepted) sessionStorage.removeItem(PREFIX + accepted.dataset.accepted);

  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  // The server's copy of the text is for a browser in which this script cannot keep it.
  document.querySelector(".typed")?.remove();
  for (const key of keys) {
    const name = key.slice(PREFIX.length);
    const draft = JSON.parse(sessionStorage.getItem(key));
    const form = forms.get(name);
    if (form && fieldsOf(form).length > 0) restore(form, draft.typed);
    else if (draft.path === path) showOrphan(name, draft.typed);
  }

  for (const [name, form] of [...forms].filter(([, each]) => fieldsOf(each).length > 0)) {
    for (const event of ["input", "submit"]) form.addEventListener(event, () => save(name, form));
    form.addEventListener("reset", () => sessionStorage.removeItem(PREFIX + name));
  }
  document.querySelector("header form").addEventListener("submit", () => sessionStorage.clear());
}

const refusal = document.querySelector("[data-refused]");
if (refusal) {
  // The address is that of the form's action. Reloading the page must not send the form again.
  history.replaceState(null, "", path);
  const form = forms.get(refusal.dataset.refused);
  if (form?.classList.contains("card")) form.prepend(refusal);
  refusal.focus();
}
if (viewer) keepDrafts();
