#!/usr/bin/env python3
"""Build and serve the web demo, and use it in a headless browser.

It needs Python's `playwright` and `selenium`, and on the PATH either `chromium`, or `firefox` and
`geckodriver`. With Chromium it leaves target/web/screenshot.png.
"""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path

from playwright.sync_api import Page, Playwright, expect, sync_playwright
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).resolve().parents[2]
TINY = ROOT / "examples/model/tests/data/tiny.gguf"
QUESTIONS = ["What is <b>this</b>?", "And then?"]
TOKENS = 12
TIMEOUT_SECONDS = 600
ENDED = ":is([data-state=passed], [data-state=failed])"


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not on the PATH"
    return path


def cargo_run(package: str, *arguments: str | Path) -> list[str | Path]:
    return ["cargo", "run", "--locked", "--package", package, "--", *arguments]


def open_page(playwright: Playwright, url: str, *flags: str) -> tuple[Page, list[str]]:
    """The page, and a list that gathers its errors and warnings. WebGPU's are warnings."""
    browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
    page = browser.new_page(viewport={"width": 1200, "height": 1000})
    page.set_default_timeout(1000 * TIMEOUT_SECONDS)
    problems: list[str] = []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "console", lambda m: problems.append(m.text) if m.type in ("error", "warning") else None
    )
    page.goto(url)
    return page, problems


def outcome(page: Page, status: str, state: str = "passed") -> str:
    """Waits for the job that reports in the element `status`, which must end in `state`."""
    start = time.monotonic()
    element = page.locator(f"#{status}{ENDED}")
    element.wait_for(state="attached")
    text = element.text_content() or ""
    print(f"{status} ({time.monotonic() - start:.0f} s): {text}", flush=True)
    assert element.get_attribute("data-state") == state
    return text


def desktop_tokens() -> list[list[int]]:
    command = cargo_run("wgquant-chat", TINY, "--greedy", "--ids", "--tokens", str(TOKENS))
    lines = subprocess.check_output(command, cwd=ROOT, input="\n".join(QUESTIONS), text=True)
    return [json.loads(line) for line in lines.splitlines()]


def test_chat(page: Page) -> None:
    page.set_input_files("#model", ROOT / "LICENSE")
    assert "GGUF" in outcome(page, "model-status", "failed")
    expect(page.locator("#send")).to_be_disabled()

    page.set_input_files("#model", TINY)
    outcome(page, "model-status")
    page.check("#greedy")
    page.fill("#limit", str(TOKENS))
    for question, expected in zip(QUESTIONS, desktop_tokens(), strict=True):
        page.fill("#question", question)
        page.click("#send")
        outcome(page, "chat-status")
        tokens = page.locator("#turns .model").last.get_attribute("data-tokens")
        assert len(expected) == TOKENS and json.loads(f"[{tokens}]") == expected, (tokens, expected)
    expect(page.locator("#turns .user")).to_have_text(QUESTIONS)

    page.fill("#question", "far too long " * 50)
    page.click("#send")
    assert "the context holds 128" in outcome(page, "chat-status", "failed")


def test_page(playwright: Playwright, url: str) -> None:
    page, problems = open_page(playwright, url, "--enable-unsafe-webgpu")
    try:
        outcome(page, "status")
        expect(page.locator("#adapter")).to_contain_text("Kernel tier")
        for job in ("compile", "check", "bench"):
            page.click(f"#{job}")
            outcome(page, f"{job}-status")
        expect(page.locator("#charts .bar")).to_have_count(8)
        test_chat(page)
    finally:
        print(*problems, sep="\n")
        page.screenshot(path=ROOT / "target/web/screenshot.png", full_page=True)
    assert not problems


def test_without_webgpu(playwright: Playwright, url: str) -> None:
    page, _ = open_page(playwright, url, "--disable-gpu")
    assert "no WebGPU" in outcome(page, "status", "failed")
    expect(page.locator("main")).to_be_hidden()


def test_chromium(url: str) -> None:
    with sync_playwright() as playwright:
        test_without_webgpu(playwright, url)
        test_page(playwright, url)


def test_firefox(url: str) -> None:
    """Through Selenium, since Playwright needs a build of Firefox of its own."""
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox")
    options.add_argument("--headless")
    options.set_preference("dom.webgpu.enabled", True)
    options.set_preference("gfx.webgpu.ignore-blocklist", True)
    # The page's address is a number. This keeps Firefox from reaching any other host.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as browser:

        def passes(status: str) -> None:
            start = time.monotonic()
            wait = WebDriverWait(browser, TIMEOUT_SECONDS)
            element = wait.until(lambda b: b.find_element(By.CSS_SELECTOR, f"#{status}{ENDED}"))
            print(f"{status} ({time.monotonic() - start:.0f} s): {element.text}", flush=True)
            assert element.get_attribute("data-state") == "passed"

        browser.get(url)
        passes("status")
        for job in ("compile", "check"):
            browser.find_element(By.ID, job).click()
            passes(f"{job}-status")


def main() -> None:
    tests = {"chromium": test_chromium, "firefox": test_firefox}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("browser", nargs="?", choices=tests, default="chromium")
    test = tests[parser.parse_args().browser]
    command = cargo_run("wgquant-web", "--port", "0")
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            announcement = server.stdout.readline()
            assert announcement.startswith("Serving "), "the server did not start"
            test(announcement.split()[1])
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
