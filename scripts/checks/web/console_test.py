"""Uses the console as people do. Each test has a namespace of its own."""

# mypy: disable-error-code="import-not-found"
import os
import re
import subprocess
import sys
import unittest

from driving import PATIENCE_MS, ROOT_TOKEN, URL, bury, chromium, op, sign_in
from playwright.sync_api import Browser, Locator, Page, expect

MARKUP = "<img src=x><b>bold</b>"
EMPTY_STATES = {
    "names": "No pools yet",
    "queues": "No queues yet",
    "locks": "No lock is held",
    "cache": "Look up an entry",
    "limits": "Look up a key",
    "tables": "No tables yet",
    "streams": "No streams yet",
}


class Console(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(chromium())

    def setUp(self) -> None:
        self.namespace = self.id().split(".test_")[1][:48]
        self.page: Page = self.browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        self.page.set_default_timeout(PATIENCE_MS)
        self.main = self.page.get_by_role("main")
        self.faults: list[str] = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda message: self.faults.append(message.text))

    def tearDown(self) -> None:
        markup = self.main.locator("img, b").count()
        self.page.close()
        # A refused request is an answer. Anything else, such as a breach of policy, is a fault.
        faults = [fault for fault in self.faults if "status of 4" not in fault]
        self.assertEqual((faults, markup), ([], 0))

    def open(self, view: str, token: str = ROOT_TOKEN) -> None:
        self.page.goto(f"{URL}/#/queues")
        sign_in(self.page, token, self.namespace)
        self.page.goto(f"{URL}/#/{view}")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def submit(self, label: str, text: str) -> None:
        self.main.get_by_label(label).fill(text)
        self.page.keyboard.press("Enter")

    def sees(self, *texts: str) -> None:
        for text in texts:
            expect(self.main).to_contain_text(text)

    def test_a_stranger_takes_public_names_by_keyboard(self) -> None:
        self.page.goto(f"{URL}/v1/")
        button, name = self.button("Give me a name"), self.main.locator("output")
        while not button.evaluate("it => it === document.activeElement"):
            self.page.keyboard.press("Tab")
        self.page.keyboard.press("Enter")
        expect(name).to_have_text(re.compile("^[a-z]+$"))
        first = name.inner_text()
        self.page.keyboard.press("Enter")
        expect(name).not_to_have_text(first)
        self.page.keyboard.press("Tab")
        self.page.keyboard.press("Enter")
        self.sees("Copied")
        copied = self.page.evaluate("navigator.clipboard.readText()")
        self.assertEqual([first, copied], op("pool.used", pool="default")["items"])
        expect(self.page.get_by_role("dialog")).to_be_hidden()

    def test_the_samples_run(self) -> None:
        op("pool.create", self.namespace, pool="p", words=["a", "b", "c", "d"], shuffle=False)
        self.open("names/p")
        shells = {
            "curl": ["bash", "-c"],
            "Python": [sys.executable, "-c"],
            "JavaScript": ["node", "--input-type=module", "-e"],
        }
        for (language, shell), name in zip(shells.items(), "abc", strict=True):
            self.button(language).click()
            sample = self.main.locator("pre").inner_text()
            self.assertNotIn(ROOT_TOKEN, sample)
            env = os.environ | {"SUNDRY_TOKEN": ROOT_TOKEN}
            self.assertEqual(
                subprocess.check_output([*shell, sample], env=env), f"{name}\n".encode()
            )
        self.sees("3 of 4")
        self.page.goto(f"{URL}/#/names/p;date")
        self.sees("There is no such page")

    def test_a_token_is_asked_for_and_its_limits_are_told(self) -> None:
        for queue in ["mine", "other"]:
            op("queue.push", self.namespace, queue=queue, data=1)
        token = op("token.create", self.namespace, name="ops", allow=["queues:mine:read"])["token"]
        self.page.goto(f"{URL}/#/queues")
        self.page.get_by_label("Token").fill("wrong")
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("dialog")).to_contain_text("The token is wrong")
        sign_in(self.page, token)
        self.page.reload()
        expect(self.main.get_by_role("link")).to_have_text(["mine"])
        self.page.get_by_role("link", name="Locks").click()
        self.sees("may not run lock.list")
        op("token.revoke", self.namespace, name="ops")
        self.page.get_by_role("link", name="Queues").click()
        expect(self.page.get_by_role("dialog")).to_be_visible()

    def test_empty_views_help_and_fit_a_phone_in_the_dark(self) -> None:
        self.page.set_viewport_size({"width": 360, "height": 700})
        self.page.emulate_media(color_scheme="dark")
        self.open("names")
        for view, advice in EMPTY_STATES.items():
            self.page.get_by_role("link", name=view).click()
            self.sees(advice, "sundry ")
            self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), 360)
        expect(self.page.locator("html")).to_have_css("background-color", "rgb(19, 22, 20)")

    def test_dead_jobs_are_shown_exactly_and_redriven(self) -> None:
        bury("q", [MARKUP, 12345678901234567890], MARKUP, self.namespace)
        for _ in range(2):
            bury("q", 0, "boom", self.namespace)
        self.open("queues/q")
        self.sees(f'["{MARKUP}", 12345678901234567890]', "Dead3")
        first = self.main.get_by_role("button", name="Redrive job").first
        first.focus()
        op("queue.push", self.namespace, queue="q", data=1, delay="1h")
        self.sees("Delayed1", "seconds ago")
        self.page.keyboard.press("Enter")
        self.sees("1 job is ready again", "Ready1")
        self.button("Redrive all").click()
        self.sees("2 jobs are ready again", "Ready3", "Dead0")

    def test_a_long_listing_grows_and_shows_no_lease(self) -> None:
        lease = op("lock.acquire", self.namespace, name=MARKUP, owner=MARKUP, ttl="2h")["lease"]
        for number in range(55):
            op("lock.acquire", self.namespace, name=f"n{number}", ttl="1h")
        self.open("locks")
        self.sees(MARKUP * 2, "in 2 hours")
        self.button("Show more").click()
        expect(self.main.locator("tbody tr")).to_have_count(56)
        self.assertNotIn(lease, self.page.content())

    def test_entries_and_limits_are_looked_up(self) -> None:
        op("cache.set", self.namespace, key="..", value=MARKUP)
        op("limit.hit", self.namespace, key="a/b", rates=["1/1h"])
        self.open("cache")
        self.submit("Key", "..")
        self.sees(MARKUP, "never")
        self.submit("Key", "other")
        self.sees("A miss")
        self.page.get_by_role("link", name="Limits").click()
        self.sees("Look up a key")
        self.main.get_by_label("Key").fill("a/b")
        self.submit("Rate", "often")
        self.sees("5/10s")
        self.submit("Rate", "1/1h")
        self.sees("Over the limit", "Spent1")

    def test_a_dropped_file_becomes_a_table(self) -> None:
        self.open("tables")
        make = """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "My products.csv"));
            return transfer;
        }"""
        transfer = self.page.evaluate_handle(make, f"sku,price,{MARKUP}\n007,9.90,{MARKUP}\n")
        self.page.get_by_text("Drop a CSV").dispatch_event("drop", {"dataTransfer": transfer})
        self.submit("Key column", "id")
        self.sees("sku")
        self.submit("Key column", "sku")
        self.submit("Row's key", "007")
        self.sees("My-products", "9.90", MARKUP * 2)

        self.page.go_back()
        file = {"name": "My products.csv", "mimeType": "text/csv", "buffer": b"sku\n1\n2\n"}
        self.main.locator("[type=file]").set_input_files(file)
        self.page.once("dialog", lambda confirmation: confirmation.accept())
        with self.page.expect_request(lambda request: request.method == "PUT") as upload:
            self.submit("Key column", "sku")
        self.assertEqual(upload.value.headers["content-type"], "application/octet-stream")
        self.sees("Rows2")

    def test_a_stream_is_charted_and_audited(self) -> None:
        ids = [(0, MARKUP), (0, "a"), (2, MARKUP)]
        events = [{"ts": f"2024-05-01T0{hour}:30:00Z", "id": id} for hour, id in ids]
        op("stream.send", self.namespace, stream="s", events=events)
        self.open("streams")
        self.main.get_by_role("link", name="s", exact=True).click()
        self.button("Flush the backlog").click()
        self.sees("00:00 UTC: 2 events", "01:00 UTC: 0 events", "02:00 UTC: 1 event")
        self.button("Audit").click()
        self.sees("1 value is in more than one row", MARKUP)
        self.submit("Column", "ts")
        self.sees("Distinct2")


if __name__ == "__main__":
    unittest.main()
