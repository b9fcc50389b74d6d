"""In headless Chromium."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

import robotlab_oncall
from robotlab import Refused
from tests.web.console.office import ONCALL, open_office

# Starting a browser takes longer than any test, so they share one, and so one event loop.
pytestmark = pytest.mark.asyncio(loop_scope="module")
_NO_CALLS_HOME = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def chromium():
    # The shell opens a window in a fraction of the whole browser's time.
    if not (path := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not on the PATH")
    return path


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser(chromium):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_NO_CALLS_HOME)
        yield browser
        await browser.close()


async def sign_in(office, page, person):
    await page.goto(await office.link(person))
    await page.get_by_role("button", name="Sign in").press("Enter")
    await page.wait_for_url(f"{office.url}/console")


@asynccontextmanager
async def signed_in(browser, person, *bots, config=None, **options):
    """Fails on a script's error, a dialog, a breach of the policy, or a request elsewhere."""
    async with (
        open_office(*bots, config=config) as office,
        await browser.new_context(**options) as context,
    ):
        page, trouble = await context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line))
        page.on("request", lambda r: r.url.startswith(office.url) or trouble.append(r))
        await sign_in(office, page, person)
        yield office, page
        assert trouble == []


async def test_updates_leave_a_draft_its_focus_and_its_caret_alone(browser):
    async with signed_in(browser, "ben") as (office, page):
        first = await office.ask("ana", "/ask ben <img src=x onerror=alert(1)>")
        deploy = await office.ask("ana", "/deploy checkout")
        await page.get_by_text("Reject with a reason…").press("Enter")
        await page.keyboard.press("Tab")
        await page.keyboard.type("not day")
        for _ in "day":
            await page.keyboard.press("ArrowLeft")

        await office.lab.platform.cancel(first.run)
        await office.lab.platform.answer(deploy.id, "approve", by="chi")
        await office.ask("ana", "/count")
        await expect(page.locator("h3")).to_have_text(["Deploy checkout?", "How many?"])
        await expect(page.get_by_text("1 of 2 approvals (chi)")).to_be_visible()
        await expect(page).to_have_title("(2) Questions · RobotLab")

        await page.keyboard.type("to")
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("Rejected by ben: not today")


async def test_a_closed_question_stays_while_it_has_a_draft_or_the_pointer(browser):
    async with signed_in(browser, "ben") as (office, page):
        first = await office.ask("ana", "/deploy search")
        second = await office.ask("ana", "/deploy checkout")
        await expect(page.locator(".question")).to_have_count(2)
        await page.locator(f"#{first.id}").get_by_role("button", name="Approve").hover()
        before = await page.locator(f"#{second.id}").bounding_box()
        await office.lab.platform.cancel(first.run)
        await expect(page.locator(".question.gone")).to_have_count(1)
        assert await page.locator(f"#{second.id}").bounding_box() == before
        await page.mouse.move(0, 0)

        third = await office.ask("ana", "/ask ben Why?")
        await page.get_by_label("Your answer").fill("a long story")
        await page.get_by_label("Your answer").blur()
        await office.lab.platform.cancel(third.run)
        await expect(page.locator(f"#{third.id}.gone textarea")).to_have_value("a long story")
        await expect(page.locator("h3")).to_have_text(["Deploy checkout?", "Why?"])


async def test_a_runs_page_follows_the_run_through_a_restart(browser):
    async with signed_in(browser, "ana") as (office, page):
        question = await office.ask("ana", "/release 2.1")
        await page.goto(f"{office.url}/console/runs/{question.run}")
        ship = page.locator(".sideways .task", has_text="ship").locator(".state")
        await expect(ship).to_have_text("pending")
        await office.stop()
        await expect(page.get_by_role("status")).to_contain_text("cannot be reached")
        await office.start()
        await office.lab.platform.answer(question.id, "approve", by="ben")
        await office.lab.settle()
        await expect(ship).to_have_text("done")
        await expect(page.get_by_role("status")).to_be_hidden()
        fresh = await page.context.new_page()
        await fresh.goto(page.url, timeout=15_000)  # it must not wait for the first tab's request
        shown = await fresh.locator("#content").inner_text()
        await expect(page.locator("#content")).to_have_text(shown, use_inner_text=True)


async def test_forms_work_by_keyboard_without_javascript(browser):
    async with signed_in(browser, "ben", java_script_enabled=False) as (office, page):
        await office.ask("ana", "/deploy checkout")
        await page.reload()
        await page.get_by_role("button", name="Approve").press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("1 of 2 approvals (ben)")
        await page.get_by_role("link", name="People").press("Enter")
        await page.get_by_label("I am").select_option("away")
        await page.get_by_role("button", name="Set my presence").press("Enter")
        await expect(page.get_by_role("row", name="ben you away")).to_be_visible()
        await page.get_by_role("button", name="Sign out").press("Enter")
        await expect(page.get_by_text("You are not signed in")).to_be_visible()


async def test_no_page_is_wider_than_a_phone(browser):
    phone = {"viewport": {"width": 340, "height": 700}, "color_scheme": "dark"}
    async with signed_in(browser, "ben", **phone) as (office, page):
        question = await office.ask("ana", f"/release {'x' * 500}")
        await office.ask("ana", f"/pick {'y' * 70}")
        sent = await office.lab.platform.broadcast("z" * 300, to="ben", by="ana", ack=True)
        paths = ["", "runs", f"runs/{question.run}", "people", "broadcasts", f"questions/{sent}"]
        for path in paths:
            await page.goto(f"{office.url}/console/{path}")
            assert await page.evaluate("document.documentElement.scrollWidth") == 340, path


async def test_on_a_phone_no_other_button_takes_the_place_of_one_that_is_aimed_at(browser):
    async with signed_in(browser, "ben", **PHONE) as (office, page):
        first = await office.ask("ana", "/deploy search")
        second = await office.ask("ana", "/deploy checkout")
        await expect(page.locator(".question")).to_have_count(2)
        before = await page.locator(f"#{second.id}").bounding_box()
        await office.lab.platform.cancel(first.run)
        await expect(page.locator(f"#{first.id}.gone")).to_be_visible()
        assert await page.locator(f"#{second.id}").bounding_box() == before

        await page.locator(f"#{second.id}").get_by_role("button", name="Approve").tap()
        await expect(page.get_by_role("alert")).to_contain_text('"Deploy checkout?"')


async def test_a_button_that_an_update_moves_takes_no_tap_for_a_moment(browser):
    async with signed_in(browser, "ben", **PHONE) as (office, page):
        first = await office.ask("ana", "/replicas")
        await office.ask("ana", "/deploy checkout")
        await page.get_by_role("button", name="Approve").tap(trial=True)
        # Animations stand still, so that a slow machine sees the same as a quick one.
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
        with pytest.raises(Refused):
            await office.lab.platform.answer(first.id, "2" * 30, by="ben")
        await expect(page.locator(".status").first).to_contain_text("I cannot use")
        await expect(page.get_by_role("button", name="Approve")).to_have_css(
            "pointer-events", "none"
        )


async def test_a_page_does_not_become_someone_elses_when_they_sign_in_beside_it(browser):
    async with signed_in(browser, "ben") as (office, page):
        await office.ask("ana", "/deploy checkout")
        approve = page.get_by_role("button", name="Approve")
        await expect(approve).to_be_visible()
        await sign_in(office, await page.context.new_page(), "chi")
        await expect(page.get_by_role("status")).to_contain_text("chi has signed in")
        await expect(approve).to_be_disabled()
        await page.evaluate("document.querySelector('.answers').requestSubmit()")
        await expect(page.get_by_text("Nothing was done")).to_be_visible()
        assert (await office.lab.platform.questions())[0].answered_by == []


async def test_drafts_outlive_another_answer_their_question_and_the_session(browser):
    async with signed_in(browser, "ben") as (office, page):
        why = await office.ask("ana", "/ask ben Why?")
        await office.ask("ana", "/deploy checkout")
        await page.get_by_label("Your answer").fill("a long story")
        await page.get_by_text("Reject with a reason…").click()
        await page.get_by_label("Reason").fill("not today")
        await page.get_by_role("button", name="Reject", exact=True).press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("Rejected by ben: not today")
        await expect(page.locator("textarea")).to_have_value("a long story")

        await office.lab.advance("12h")
        await page.get_by_role("button", name="Answer").press("Enter")
        await expect(page.get_by_label("What you wrote")).to_have_value("a long story")
        await sign_in(office, page, "root")
        await page.goto(f"{office.url}/console?for=everyone")
        await expect(page.locator("textarea")).to_have_count(0)
        await office.lab.platform.cancel(why.run)
        await sign_in(office, page, "ben")
        await expect(page.get_by_label("Why?")).to_have_value("a long story")
        await page.get_by_role("button", name="Sign out").press("Enter")
        await expect(page.get_by_text("You are not signed in")).to_be_visible()
        assert await page.evaluate("localStorage.length") == 0


async def test_an_incident_is_taken_from_a_phones_first_screen_by_keyboard(browser):
    bot = robotlab_oncall.bot
    async with signed_in(browser, "ben", bot, config=ONCALL, **PHONE) as (office, page):
        await office.lab.command("dee", "/page checkout " + "Payments are slow. " * 10)
        await page.goto(f"{office.url}/console/pages/incidents")
        await page.get_by_role("link", name="1: Payments").focus()
        await office.lab.command("dee", "/page checkout Another")
        await expect(page.get_by_role("link", name="2: Another")).to_be_visible()
        await page.keyboard.press("Enter")

        await expect(page.locator("h1")).to_contain_text("Incident 1")
        await expect(page.get_by_role("button", name="Snooze 1h")).to_be_in_viewport(ratio=1)
        await page.get_by_role("button", name="Acknowledge").press("Enter")
        await expect(page.get_by_role("alert")).to_have_text("Incident 1 is now acknowledged.")
        for name in ("on-call", "report"):
            await page.goto(f"{office.url}/console/pages/{name}")
            assert await page.evaluate("document.documentElement.scrollWidth") == 390


async def test_date_pickers_write_a_period_and_keep_the_half_that_was_typed(browser):
    async with signed_in(browser, "ben", robotlab_oncall.bot, config=ONCALL) as (office, page):
        await page.goto(f"{office.url}/console/pages/on-call")
        await page.get_by_text("Plan maintenance…").press("Enter")
        form = page.locator("details[open] form")
        await form.get_by_label("When").fill("for 2h")
        await form.get_by_label("Pick a start").fill("2040-07-02T03:00")
        await expect(form.get_by_label("When")).to_have_value("from 2040-07-02 03:00 for 2h")
        await form.get_by_label("Pick an end").fill("2040-07-02T04:30")
        whole = "from 2040-07-02 03:00 until 2040-07-02 04:30"
        await expect(form.get_by_label("When")).to_have_value(whole)
