import base64

import numpy as np
from block_font import origins_of, page
from label_samples import LABELS

# The left and top of each letter's cell, and its font's size.
CELLS = """async () => {
    await document.fonts.load("20px Block");
    return [...document.querySelectorAll("foreignObject")].map(label => {
        const walker = document.createTreeWalker(label, NodeFilter.SHOW_TEXT), cells = [];
        for (let node; (node = walker.nextNode()); ) {
            const size = parseFloat(getComputedStyle(node.parentNode).fontSize);
            for (const {index} of node.data.matchAll(/\\S/g)) {
                const range = new Range();
                range.setStart(node, index);
                range.setEnd(node, index + 1);
                const {left, top} = [...range.getClientRects()].find(box => box.width);
                cells.push([left, top, size]);
            }
        }
        return cells;
    });
}"""


def test_each_letter_of_a_label_is_where_chromium_puts_it(browser):
    with browser.new_page() as tab:
        data = base64.b64encode(page("".join(LABELS)).read().encode()).decode()
        tab.goto(f"data:image/svg+xml;base64,{data}")
        theirs = tab.evaluate(CELLS)
    for label, cells in zip(LABELS, theirs, strict=True):
        left, top, size = np.transpose(cells)
        wanted = np.stack([left + 0.1 * size - 2, np.floor(top + 0.5) + np.round(0.8 * size)], -1)
        apart = np.abs(origins_of(label)[:, None] - wanted).max(-1)
        assert apart.shape[0] == len(wanted) and apart.min(0).max() < 0.1, label
