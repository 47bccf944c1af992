// node drive_calculator.mjs CHROMIUM PAGE.html STEPS.json [SCREENSHOT.png]: what the page shows after each step.
// A step is a sample to load from a file, or {"type": {label: text}} to type by hand.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, html, steps, screenshot] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await (await browser.newContext({ offline: true })).newPage();
  const requests = [];
  page.on("request", (request) => /^(file|blob):/.test(request.url()) || requests.push(request.url()));
  await page.goto(pathToFileURL(html).href, { timeout: 120_000 });
  await page.waitForSelector("body[data-ready]", { timeout: 120_000 });
  const look = () =>
    page.evaluate(() => ({
      ...Object.fromEntries(["name", "risk", "band", "reason", "check"].map((id) => [id, document.getElementById(id).textContent])),
      value: document.getElementById("risk").dataset.value,
      parts: [...document.querySelectorAll("#parts div")].map((part) => [part.firstChild.textContent, part.children[1].value]),
    }));
  const shown = [await look()];
  for (const step of shown[0].check ? JSON.parse(readFileSync(steps, "utf8")) : []) {
    for (const [label, text] of Object.entries(step.type ?? {})) {
      const control = page.locator("label", { hasText: label }).locator("input, select").first();
      await ((await control.evaluate((e) => e.tagName)) === "SELECT" ? control.selectOption({ label: text }) : control.fill(text));
    }
    if (!step.type) {
      await page.evaluate(() => (document.getElementById("risk").textContent = ""));
      await page.setInputFiles("#file", { name: "a.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify(step)) });
      await page.waitForFunction(() => document.getElementById("risk").textContent);
    }
    shown.push(await look());
  }
  if (screenshot) await page.screenshot({ path: screenshot });
  console.log(JSON.stringify({ requests, shown }));
} finally {
  await browser.close();
}
