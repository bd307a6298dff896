"""Sample data and browser helpers for the tests of the HTML report."""

# One sentence for each kind of error.
ERROR_KIND_CASES = {
    "words": "New York slept | in Paris | Ann Lee | José ran | it rained | Oslo",
    "gold": "B-X I-X O | O B-X | B-Y I-Y | B-Y O | O O | B-X",
    "predicted": "B-X O O | O B-Y | O O | I-Y O | B-X O | B-X",
    "scheme": "iob2",
}
MANY_SENTENCES = (" | ".join(["N V", "A V"] * 70), " | ".join(["V V", "N V"] * 70), None)
MARKUP = "</script><script>document.title='run'</script><img/src=x><!--$data"


def set_viewport_width(browser, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


def send_keys(browser, *keys):
    """Send `keys` to the focused element, and return the element that has the focus afterwards."""
    browser.switch_to.active_element.send_keys(*keys)
    return browser.switch_to.active_element


def select_option(find_all, field, value):
    find_all(f"#{field} option[value='{value}']")[0].click()


def get_bounding_rect(browser, element):
    """Return the rectangle of `element` in the viewport."""
    return browser.execute_script("return arguments[0].getBoundingClientRect()", element)


def get_bar_texts(elements):
    return [element.get_attribute("data-text") for element in elements]


def get_sentence_numbers(find_all):
    """Return the 1-based numbers of the listed sentences."""
    return [int(location.split(",")[0].split()[1]) for location in get_texts(find_all(".location"))]


def get_texts(elements):
    return [element.text for element in elements]
