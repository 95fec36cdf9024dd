// All of a request reaches the harness, in the forms in which people write.

import { createServer } from "node:http";
import { expect, test } from "vitest";
import { attachmentsIn } from "../src/brief/attachments.ts";
import { fetchImages } from "../src/brief/images.ts";
import { referencesIn } from "../src/brief/references.ts";
import { templatesAmong } from "../src/brief/template.ts";
import { toInlineComment } from "../src/github/reviews.ts";
import { listen } from "../src/host/sockets.ts";
import { describePlace } from "../src/run/thread.ts";
import { withoutMailParts } from "../src/text/mail.ts";
import { createRequestRedactor } from "../src/text/redactor.ts";
import { untilTestEnds } from "./support/folders.ts";
import { said, startStage, statusOn } from "./support/stage.ts";

const SITE = new URL("https://github.com");
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC",
  "base64",
);
const TOKEN = `ghp_${"a1B2".repeat(9)}`;

test.each([
  [{ line: 7, start_line: null, side: "RIGHT" }, "`a.js`, line 7"],
  [
    { line: 7, start_line: 4, side: "RIGHT", start_side: "RIGHT", commit_id: "abc" },
    "`a.js`, lines 4 to 7, as of commit abc",
  ],
  [{ line: 7, start_line: 4, side: "LEFT", start_side: "LEFT" }, "`a.js`, lines 4 to 7 before the change"],
  [{ line: 4, start_line: 4, side: "RIGHT", start_side: "LEFT" }, "`a.js`, lines 4 before the change to 4"],
  [
    { line: null, original_line: 9, original_start_line: 8, commit_id: "new", original_commit_id: "old" },
    "`a.js`, lines 8 to 9, as of commit old (that code has changed since)",
  ],
  [{ line: 1, subject_type: "file" }, "the whole of `a.js`"],
])("a comment with %j is on %s", (fields, place) => {
  expect(describePlace(toInlineComment({ id: 1, body: "", path: "a.js", diff_hunk: "", ...fields }))).toBe(
    place,
  );
});

const QUOTE =
  "> Cody is working on this. @cody fix it\r\n>\r\n> —\r\n> Reply to this email directly, view it on GitHub";
test.each([
  [
    "Gmail",
    `@cody cancel\r\n\r\nOn Mon, Jan 5, 2026 at 9:14 AM app[bot] ***@***.***> wrote:\r\n\r\n${QUOTE}`,
  ],
  [
    "Gmail, wrapped",
    `@cody cancel\n\nOn Mon, Jan 5, 2026 at 9:14 AM app[bot] <\n***@***.***> wrote:\n\n${QUOTE}`,
  ],
  ["Gmail, with no blank line", `@cody cancel\nOn Mon, Jan 5, 2026, app[bot] ***@***.***> wrote:\n${QUOTE}`],
  [
    "Apple Mail",
    `@cody cancel\n\nSent from my iPhone\n\n> On 5 Jan 2026, at 09:14, app[bot] ***@***.***> wrote:\n${QUOTE}`,
  ],
  [
    "Outlook",
    "@cody cancel\n\nGet Outlook for iOS<https://aka.ms/o0ukef>\n________________________________\nFrom: app[bot] ***@***.***>\nSent: Monday\n\n@cody fix it",
  ],
  [
    "older Outlook",
    "@cody cancel\n\n-----Original Message-----\nFrom: app[bot] <notifications@github.com>\n\n@cody fix it",
  ],
  [
    "Zoho",
    "@cody cancel\n\n---- On Mon, 05 Jan 2026 09:14:00 +0100 app <notifications@github.com> wrote ----\n\n@cody fix it",
  ],
  [
    "Thunderbird, in German, below the quote",
    `Am 05.01.26 um 09:14 schrieb app[bot] ***@***.***>:\n${QUOTE}\n\n@cody cancel\n\n-- \nAlice`,
  ],
  [
    "a person who signs",
    `@cody cancel\n\nThanks,\nAlice Liddell\nAcme Ltd\n\nLe lun. 5 janv. 2026, app[bot] ***@***.***> a écrit :\n\n${QUOTE}`,
  ],
  [
    "Apple Mail on a Mac",
    `@cody cancel\n\n> On 5 Jan 2026, at 09:14, app[bot] ***@***.***> wrote:\n${QUOTE}`,
  ],
  [
    "Outlook, with a name and no closing",
    "@cody cancel\n\nAlice Liddell\nAcme Ltd\n\n________________________________\nFrom: app[bot] ***@***.***>\n\nHi",
  ],
])("a reply from %s is only its author's words", (_, mail) =>
  expect(withoutMailParts(mail)).toBe("@cody cancel"),
);

test.each([
  "@cody parse this:\n\n```\nOn Mon, Jan 5, 2026, a <notifications@github.com> wrote:\n> hi\n-- \n```\n\nThanks,\nand add a test",
  "On Monday 5 January Dana wrote:\n\n> It is slow\n\n@cody fix that",
  "@cody the header is wrong:\nFrom: a@example.com\n----------------------\nSent from the cron job",
  "@cody fix this\n\nThese 3 mails from notifications@github.com are dropped:\n\n- one",
  "@cody fix this\n\nSELECT 1\n-- \nFROM a",
  "@cody fix this\n\nSent from my phone, it posts twice.",
])("%j is no mail, and stays whole", (text) => expect(withoutMailParts(text)).toBe(text));

test.each([
  "@cody fix this\n\nThanks!\nAlice\n\nP.S. Do not touch the migrations.",
  "@cody fix this\n\nThank you.\nTwo more things:\n- rename foo",
  "Hi Cody,\n\nOption B.\n\nThanks,\nAlice",
  "@cody add support for:\n\nPostgres\nMySQL",
  "@cody update the versions in\nREADME.md",
  "@cody replace the sender\nwith `***@***.***` in these 2 files:\n\na.js",
])("a mail keeps all of %j", (words) => {
  const mail = `${words}\n\nOn Mon, Jan 5, 2026 at 9:14 AM app[bot] ***@***.***> wrote:\n${QUOTE}`;
  expect(withoutMailParts(mail)).toBe(words);
});

test.each([
  ["#1, GH-2, (acme/app#3), Acme/Former#4 and acme#5", [1, 2, 3, 4, 5]],
  [
    "https://github.com/acme/app/issues/1. <https://www.github.com/ACME/app/pull/2/files> www.github.com/acme/app/pull/3",
    [2, 1, 3],
  ],
  [
    "[a](../issues/1) [b](/acme/app/pull/2) [c][d]\n\n> #4\n\n[d]: https://redirect.github.com/acme/app/issues/3",
    [4, 1, 2, 3],
  ],
  [
    "other/app#1 a#2 &#51; `#4` <!-- #5 --> https://evil.test/acme/app/issues/6 https://github.com/acme/app2/issues/7 https://a.test/#8",
    [],
  ],
])("%j refers to %j", (text, numbers) => {
  const found = referencesIn(text, { site: SITE, names: ["acme/app", "acme/former"] });
  expect([...new Set(found.map(({ number }) => number))]).toEqual(numbers);
});

test.each([
  [
    ["docs/Pull_Request_Template.txt", "PULL_REQUEST_TEMPLATE", ".github/PULL_REQUEST_TEMPLATE/a.md"],
    ["PULL_REQUEST_TEMPLATE"],
  ],
  [["PULL_REQUEST_TEMPLATE.md", ".github/pull_request_template.MD"], [".github/pull_request_template.MD"]],
  [
    [".github/PULL_REQUEST_TEMPLATE/a.md", "docs/pull_request_template/b.md"],
    [".github/PULL_REQUEST_TEMPLATE/a.md", "docs/pull_request_template/b.md"],
  ],
  [["src/pull_request_template.md", "pull_request_template.md.orig"], []],
])("among %j the templates are %j", (paths, templates) => expect(templatesAmong(paths)).toEqual(templates));

test("code in a request keeps a test password and a made-up key, and loses a real token", () => {
  const code = "```suggestion\npostgres://app:app@localhost/app AKIAIOSFODNN7EXAMPLE";
  expect(
    createRequestRedactor(["our-own-secret"]).markdown(
      `https://a:real@b.test\n${code} ${TOKEN} our-own-secret\n\`\`\``,
    ),
  ).toBe(`https://a:[redacted]@b.test\n${code} [redacted] [redacted]\n\`\`\``);
});

test("an attachment is fetched from its signed address, and only from where GitHub keeps attachments", () => {
  const id = crypto.randomUUID();
  const [address, signed] = [
    `https://github.com/user-attachments/assets/${id}`,
    `https://private-user-images.githubusercontent.com/1/2-${id}.png?jwt=a&b`,
  ];
  const others = [
    `https://raw.githubusercontent.com/evil/repo/${id}.png`,
    "https://github.com/acme/app/raw/a.png",
    "http://user-images.githubusercontent.com/1/a.png",
    "https://github.com.evil.test/user-attachments/assets/1",
  ];
  const html = [...others, signed].map((src) => `<img src="${src.replace("&", "&amp;")}">`).join("");
  expect(
    attachmentsIn(
      `<img width=9 src="${address}"> ${others.map((each) => `![](${each})`).join(" ")} \`![](${address}0)\``,
      html,
      SITE,
    ),
  ).toEqual([{ address, source: signed }, ...others.map((each) => ({ address: each }))]);
});

test("an image is refused if it is too large, is none, leads elsewhere, or is one too many", async () => {
  const asked = [];
  const answers = { large: Buffer.concat([PNG, Buffer.alloc(10 * 1024 * 1024)]), svg: "<svg/>" };
  const server = untilTestEnds(
    await listen(
      createServer(({ url }, response) => {
        asked.push(url);
        const name = url.split("/").pop();
        if (name === "away") response.writeHead(302, { location: "/admin" });
        response.end(answers[name] ?? PNG);
      }),
    ),
  );
  const attached = ["large", "svg", "away", ..."abcdefgh"].map((name) => {
    const address = `${server.url}/user-attachments/assets/${name}`;
    return { address, source: address, from: { author: "eve", trust: "external" }, isPartOfRequest: true };
  });
  const { files, notes } = await fetchImages(attached, new URL(server.url), new AbortController().signal);
  expect([Object.keys(files).length, asked.length]).toEqual([7, 10]);
  expect(notes).toEqual(
    [/larger than 10 MB/, /not a PNG/, /not serve it as an attachment/, /at most 10/].map((why) =>
      expect.stringMatching(why),
    ),
  );
});

test("a run gets screenshots, a linked comment and the account's template, and an outsider's image holds its work", async () => {
  const stage = await startStage({ harness: "cp -r ../session/images ../session/context.md .; finish Done" });
  const { world } = stage.github;
  await stage.github.addRepository({
    owner: "acme",
    name: ".github",
    roles: {},
    files: { "pull_request_template.md": "MARK-template" },
  });
  const other = await stage.alice.openIssue({ title: "MARK-linked" });
  await stage.alice.comment(other, "MARK-comment");
  const link = `${world.url}/acme/app/issues/1#issuecomment-${other.comments[0].id}`;
  const body = `<img width="90" alt="Shot" src="${world.attach(PNG)}" />\n\n[log](${world.url}/user-attachments/files/1/a.log), as in ${link}`;
  const issue = await stage.assigned({ body });
  expect(statusOn(issue)).toMatch(/did not get `.*a\.log`: GitHub answered 404/);
  const { head } = stage.pulls()[0].pull;
  expect(await stage.git("cat-file", "-s", `${head}:images/1.png`)).toBe(String(PNG.length));
  expect(await stage.git("show", `${head}:context.md`)).toMatch(
    /MARK-linked[\s\S]*MARK-comment[\s\S]*MARK-template[\s\S]*images\/1.png.*alice \(maintainer\)/,
  );

  const second = await stage.alice.openIssue({ title: "Bug" });
  await stage.as("mallory").comment(second, `![](${world.attach(PNG)})`);
  await stage.ask(second, "@cody fix this");
  expect(statusOn(second)).toMatch(/outside the project: `mallory`[\s\S]*images\/1.png/);
});

test("a suggestion arrives as written, with its lines, although it has an @ word; a command by mail is a command", async () => {
  const stage = await startStage({ harness: "cp ../session/task.md .; finish Done" });
  await stage.assigned();
  const [pull] = stage.pulls();
  const body = "Add @Override here\n```suggestion\n\turl = 'postgres://app:app@localhost/app'  \n\n```";
  await stage.alice.review(pull, { comments: [{ body, line: 7, place: { start_line: 4 } }] });
  await stage.settled();
  const task = await stage.git("show", `${pull.pull.head}:task.md`);
  expect(task).toContain("`README.md`, lines 4 to 7");
  expect(task).toContain(body);

  await stage.ask(pull, `@cody cancel\n\nOn Mon, Jan 5, 2026, app[bot] ***@***.***> wrote:\n\n${QUOTE}`);
  expect(said(pull)[1]).toContain("nothing to cancel");
});
