"""A page in Chromium, as its reader meets it."""

from selenium import webdriver
from selenium.webdriver.common.by import By

from .programs import wait_for

LAPTOP, PHONE = (1280, 800), (390, 844)

# By WCAG 2's formula, of each text against all that lies under it.
FAINT_TEXTS = """(() => {
    const parts = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1];
    const over = (top, under) => under.map((value, i) => top[i] * top[3] + value * (1 - top[3]));
    const ground = (node) => (
        node ? over(parts(getComputedStyle(node).backgroundColor), ground(node.parentElement)) : [0, 0, 0]);
    const linear = (value) => (value <= 10.3 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    const light = ([red, green, blue]) => (
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05);
    const contrast = (node) => {
        const ratio = light(over(parts(getComputedStyle(node).color), ground(node))) / light(ground(node));
        return Math.max(ratio, 1 / ratio);
    };
    return [...document.querySelectorAll("body *:not(script)")]
        .filter((node) => [...node.childNodes].some((child) => child.nodeValue?.trim()))
        .filter((node) => contrast(node) < 4.5).map((node) => node.outerHTML);
})()"""


class Page:
    def __init__(self, browser, address, size=LAPTOP):
        self.browser = browser
        self.order("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1,
                   mobile=size == PHONE)
        self.order("Emulation.setTouchEmulationEnabled", enabled=size == PHONE)
        self.prefer("light")
        browser.get("about:blank")
        self.errors()
        browser.get(address)

    def __call__(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def order(self, method, **parameters):
        return self.browser.execute_cdp_cmd(method, parameters)

    def prefer(self, scheme):
        self.order("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def errors(self):
        return [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")

    def shows(self, *wanted, within="body"):
        def has_all():
            text = self(f"document.querySelector({within!r})?.innerText") or ""
            return all(words in text for words in wanted) and text
        try:
            return wait_for(has_all)
        except AssertionError:
            raise AssertionError(self("document.body.innerText")) from None

    def box(self, selector):
        return self(f"document.querySelector({selector!r}).getBoundingClientRect()")

    def is_on_screen(self, selector):
        box = self.box(selector)
        return box["height"] > 0 and box["top"] >= 0 and box["bottom"] <= self("innerHeight")

    def click(self, selector):
        node = self.browser.find_element(By.CSS_SELECTOR, selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", node)
        node.click()

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def touch(self, *paths):
        """Each finger goes from one point to another."""
        for step in range(9):
            points = [{"x": x0 + (x1 - x0) * step / 8, "y": y0 + (y1 - y0) * step / 8, "id": finger}
                      for finger, ((x0, y0), (x1, y1)) in enumerate(paths)]
            self.order("Input.dispatchTouchEvent", type="touchMove" if step else "touchStart",
                       touchPoints=points)
        self.order("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def check_looks(self):
        for scheme in "dark", "light":
            self.prefer(scheme)
            assert self(FAINT_TEXTS) == []
        assert self("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
