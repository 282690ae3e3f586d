"""One head, the multi-head layer, the block, and the two loops: training and writing."""

from sheet import ACCENT, BLUE, FAINT, GREEN, GREY, ORANGE, PINK, Sheet

STRONG = {BLUE: "#6BAED6", ORANGE: "#E69F00", GREEN: "#4DBB9A", GREY: "#AAAAAA", PINK: "#CC79A7"}


def tokens(fill: str, features: int, marked: int | None = None) -> list[list[str]]:
    """Six tokens, one to a row. The marked row is darker."""
    return [[STRONG[fill] if row == marked else fill] * features for row in range(6)]


def one_head() -> Sheet:
    sheet = Sheet(height=47)
    sheet.grid(10.5, 23, tokens(GREY, 5, marked=2))
    for row, word in enumerate(["the", "cat", "sat", "on", "the", "mat"]):
        sheet.text(5.8, 19 + 1.6 * row, word, size=8, ha="right")
    sheet.text(10.5, 16.5, "x", weight="bold")
    sheet.shape(10.5, 29.6, "(T, C)")
    roles = [(8.5, "queries", "W_Q", BLUE, 3, "(T, d)"), (23, "keys", "W_K", ORANGE, 3, "(T, d)")]
    for y, name, matrix, fill, features, sizes in [*roles, (37.5, "values", "W_V", GREEN, 2, "(T, dv)")]:
        sheet.arrow((14.5, 23), (17, 23), (17, y), (19.5, y))
        sheet.box(23, y, 7, 4, matrix, fill)
        sheet.arrow((26.5, y), (32 - 0.8 * features, y))
        sheet.grid(32, y, tokens(fill, features, marked=2 if name == "queries" else None))
        sheet.text(32, y - 6, name, weight="bold")
        sheet.shape(38.6, y + 3.6, sizes)
    sheet.arrow((34.4, 8.5), (44, 8.5), (44, 13), (47.2, 13))
    sheet.arrow((34.4, 23), (44, 23), (44, 18.5), (47.2, 18.5))
    for x, name, note in [(52, "scores", "each query\nagainst each key"), (72, "weights", "each row\nsums to 1")]:
        sheet.grid(x, 15.7, tokens(PINK, 6, marked=2))
        sheet.text(x, 9.4, name, weight="bold")
        sheet.shape(x, 22.2, "(T, T)")
        sheet.text(x, 5.6, note, size=9, colour=FAINT)
    sheet.arrow((56.8, 15.7), (67.2, 15.7))
    sheet.text(62, 14, "softmax", size=9.5)
    sheet.arrow((76.8, 15.7), (82, 15.7), (82, 35.5))
    sheet.arrow((33.6, 37.5), (78.5, 37.5))
    sheet.box(82, 37.5, 7, 4, "mix")
    sheet.arrow((85.5, 37.5), (91.4, 37.5))
    sheet.grid(93, 37.5, tokens(GREEN, 2, marked=2))
    sheet.text(93, 31.3, "output", weight="bold")
    sheet.shape(93, 44, "(T, dv)")
    sheet.text(59, 44, 'The dark row follows one token, "sat".', size=9, colour=FAINT)
    return sheet


def training_step() -> Sheet:
    sheet = Sheet(height=21)
    sheet.text(5.5, 11, "inputs")
    sheet.arrow((9, 11), (13, 11))
    sheet.box(22, 11, 18, 6, "the model, with\nits parameters", BLUE)
    sheet.arrow((31, 11), (41, 11))
    sheet.text(36, 9.4, "logits", size=9.5)
    sheet.box(47, 11, 12, 6, "loss: how\nwrong?", PINK)
    sheet.text(47, 2.5, "targets")
    sheet.arrow((47, 4), (47, 8))
    sheet.arrow((53, 11), (58, 11))
    sheet.box(67.5, 11, 19, 6, "backward pass: each\nparameter's gradient", ORANGE)
    sheet.arrow((77, 11), (82, 11))
    sheet.box(90, 11, 16, 6, "optimizer: move\neach a little", GREEN)
    sheet.arrow((90, 14), (90, 17), (22, 17), (22, 14), colour=FAINT)
    sheet.text(56, 19, "the next step starts from the new parameters", size=9.5, colour=FAINT)
    return sheet


def many_heads() -> Sheet:
    sheet = Sheet(height=36)
    halves, y = [[BLUE] * 3 + [ORANGE] * 3] * 4, 17
    sheet.grid(5.5, y, [[GREY] * 6] * 4, cell=1.3)
    sheet.text(5.5, 12.6, "x", weight="bold")
    sheet.shape(5.5, 21.6, "(B,T,C)")
    for row, name in [(7, "q"), (17, "k"), (27, "v")]:
        sheet.arrow((9.4, y), (11.3, y), (11.3, row), (13, row))
        sheet.box(17, row, 8, 4, f"{name}_proj")
        sheet.arrow((21, row), (23.6, row))
        sheet.grid(27.5, row, halves, cell=1.3)
        sheet.ax.plot([31.4, 33.3, 33.3], [row, row, y], color="#1A1A1A", linewidth=1.1)
    sheet.shape(27.5, 32, "(B,T,C) each")
    sheet.arrow((33.3, y), (35, y))
    sheet.box(38, y, 6, 4, "split")
    for level, head, fill in [(9.5, 0, BLUE), (24.5, 1, ORANGE)]:
        side = 2 if head else -2
        sheet.arrow((38, y + side), (38, level), (42.5, level))
        sheet.box(51, level, 17, 7, f"head {head}: its own\nscores and softmax", fill)
        sheet.arrow((59.5, level), (64.5, level), (64.5, y + side))
    sheet.shape(51, 32, "(B,H,T,d)")
    sheet.box(64.5, y, 7, 4, "merge")
    sheet.arrow((68, y), (70.1, y))
    sheet.grid(74, y, halves, cell=1.3)
    sheet.shape(74, 21.6, "(B,T,C)")
    sheet.arrow((77.9, y), (80, y))
    sheet.box(84.5, y, 9, 4, "out_proj")
    sheet.arrow((89, y), (91.1, y))
    sheet.grid(95, y, [[GREEN] * 6] * 4, cell=1.3)
    sheet.text(95, 12.6, "output", weight="bold")
    sheet.shape(95, 21.6, "(B,T,C)")
    sheet.text(82, 3, "H = 2 heads, each with d = C / H features", size=9, colour=FAINT)
    return sheet


def block() -> Sheet:
    sheet = Sheet(height=19)
    sheet.text(3, 6, "in", weight="bold")
    sheet.text(96.5, 6, "out", weight="bold")
    sheet.text(49, 2.4, "the residual stream", colour=ACCENT)
    for start, end in [(5, 44.8), (47.2, 87.8), (90.2, 94)]:
        sheet.arrow((start, 6), (end, 6), colour=ACCENT)
    for left, norm, step, fill in [(9, "norm1", "attend", BLUE), (52, "norm2", "feed_forward", ORANGE)]:
        sheet.arrow((left, 6), (left, 13), (left + 4, 13))
        sheet.box(left + 8.5, 13, 9, 5, norm, PINK)
        sheet.arrow((left + 13, 13), (left + 18, 13))
        sheet.box(left + 25.5, 13, 15, 5, step, fill)
        sheet.arrow((left + 33, 13), (left + 37, 13), (left + 37, 7.2))
        sheet.plus(left + 37, 6)
    return sheet


def writing() -> Sheet:
    sheet = Sheet(height=22)
    for index, letter in enumerate("the␣cat␣s"):
        sheet.box(4 + 3.2 * index, 10, 3, 4, letter, BLUE if index >= 4 else GREY)
    sheet.box(4 + 3.2 * 9, 10, 3, 4, "a", ORANGE)
    sheet.frame(15.1, 7.3, 31.3, 12.7)
    sheet.text(17.5, 15, "the model reads only the\nlast context_length tokens", size=9, colour=FAINT, va="top")
    sheet.arrow((23, 7.3), (23, 3.5), (46, 3.5), (46, 7.5))
    sheet.box(46, 10, 10, 5, "model", BLUE)
    sheet.arrow((51, 10), (56.4, 10))
    sheet.grid(62, 10, [[PINK] * 7] * 4 + [[STRONG[PINK]] * 7])
    sheet.text(62, 3.6, "logits: a row for each position", size=9.5)
    sheet.arrow((67.6, 13.2), (83, 13.2))
    sheet.text(75, 11.5, "the last row", size=9.5)
    sheet.box(88, 13.2, 10, 5, "choose", ORANGE)
    sheet.arrow((88, 15.7), (88, 18), (32.8, 18), (32.8, 12))
    sheet.text(62, 20, "one new token goes on the end", size=9.5)
    return sheet


DIAGRAMS = {
    "01_one_head": one_head,
    "04_training_step": training_step,
    "06_many_heads": many_heads,
    "07_block": block,
    "07_writing": writing,
}
