import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import which from "which";

const QUIET = [
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

let launched = null;

/** For `afterAll`: a file's tests share one Chromium. */
export async function closeBrowser() {
  await (await launched)?.close();
  launched = null;
}

/** A page in real Chromium, with cookies of its own. A script's error, or a breach of the content security policy, fails the test. */
export async function openPage(context) {
  const executablePath = await which(process.env.CHROMIUM ?? "chromium", { nothrow: true });
  context.skip(!executablePath && !process.env.CI, "chromium is not installed");
  launched ??= chromium.launch({ executablePath, args: QUIET });
  const page = await (await launched).newPage();
  const faults = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on(
    "console",
    (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return Object.assign(page, { text: () => page.locator("body").innerText().catch(String) });
}

/** Reaches an element with the Tab key alone. Then it types `text` over what is there or, without one, presses Enter. */
export async function useByKeyboard(page, locator, text) {
  const hasFocus = () => locator.evaluate((element) => element === document.activeElement);
  await locator.waitFor();
  await page.waitForLoadState();
  for (let presses = 0; !(await hasFocus()); presses += 1) {
    expect(presses).toBeLessThan(60);
    await page.keyboard.press("Tab");
  }
  if (text === undefined) return page.keyboard.press("Enter");
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.insertText(text);
}
