import re

from harness import CHECKOUT


def test_the_page_has_a_row_for_each_reason_and_no_other():
    headers = [*CHECKOUT.glob("src/job/*.h"), *CHECKOUT.glob("include/**/*.h")]
    reasons = {name for header in headers for name in re.findall(r'#define REASON_\w+ +"(\w+)"', header.read_text())}
    rows = re.findall(r"^\| `([A-Z]\w+)` \|", (CHECKOUT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(reasons)
    assert len(rows) > 40
