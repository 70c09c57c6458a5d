"""The web app in a real Firefox. Playwright drives only its own build of Firefox, so Selenium drives this one."""

import os
import socket
from contextlib import contextmanager
from shutil import which

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.processes import needs

_PATIENCE_S = 20
_QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
# An endless animation would keep a core busy, and so would processes that are started ahead of need.
_THRIFTY = {"ui.prefersReducedMotion": 1, "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False}


def _through_proxy(port):
    """Send whatever is not for loopback to this port, and nowhere else if that fails."""
    return {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
    }


class Firefox(webdriver.Firefox):
    def until(self, condition, what=""):
        wait = WebDriverWait(self, _PATIENCE_S, 0.1, ignored_exceptions=[StaleElementReferenceException])
        return wait.until(lambda _: condition(), what)

    def shown(self, selector, text=""):
        """Wait for an element that is displayed and has this text."""

        def find():
            found = self.find_elements(By.CSS_SELECTOR, selector)
            return next((one for one in found if one.is_displayed() and text in one.text), None)

        return self.until(find, f"No {selector} with {text!r}")

    def press(self, *keys):
        self.switch_to.active_element.send_keys(*keys)


@contextmanager
def firefox(home):
    """A Firefox that reaches only loopback, and keeps its files in `home`."""
    options = webdriver.FirefoxOptions()
    options.binary_location = needs(which("firefox-esr") or which("firefox"), "Firefox")
    driver = needs(which("geckodriver"), "geckodriver, to drive Firefox")
    for argument in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(argument)
    service = webdriver.FirefoxService(driver, env={**os.environ, "HOME": str(home)})
    # Bound and not listening, so it refuses every connection.
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        for name, value in (_QUIET | _THRIFTY | _through_proxy(dead_end.getsockname()[1])).items():
            options.set_preference(name, value)
        with Firefox(options, service) as browser:
            yield browser
