"""The bottleneck, the decoder's block, a picture as tokens, and a test of a black box."""

from core import STRONG
from sheet import ACCENT, BLUE, FAINT, GREEN, GREY, ORANGE, PINK, Sheet


def translator(sheet: Sheet, y: float) -> None:
    """Four states of an encoder and three of a decoder, each with the token that it reads."""
    for index, word in enumerate(["the", "cat", "is", "asleep"]):
        x = 8 + 11 * index
        sheet.box(x, y, 7, 4, "state", BLUE)
        sheet.text(x, y + 5.6, word, style="italic")
        sheet.arrow((x, y + 4.4), (x, y + 2))
        sheet.arrow((x + 3.5, y), (x + 7.5 if index < 3 else 60.5, y), colour=ACCENT if index == 3 else FAINT)
    for index, (read, written) in enumerate([("start", "le"), ("le", "chat"), ("chat", "dort")]):
        x = 64 + 13 * index
        sheet.box(x, y, 7, 4, "state", ORANGE)
        sheet.text(x, y + 5.6, read, style="italic")
        sheet.arrow((x, y + 4.4), (x, y + 2))
        sheet.arrow((x + 2, y - 2), (x + 2, y - 4.2))
        sheet.text(x + 2, y - 5.4, written, weight="bold")
        if index < 2:
            sheet.arrow((x + 3.5, y), (x + 9.5, y), colour=FAINT)


def bottleneck() -> Sheet:
    sheet = Sheet(height=42)
    sheet.text(4.5, 2.6, "Without attention", weight="bold", ha="left")
    sheet.text(24.5, 5.6, "encoder", colour=FAINT)
    sheet.text(52.5, 8, "one vector", colour=ACCENT)
    translator(sheet, 10)
    sheet.text(4.5, 21, "With attention", weight="bold", ha="left")
    translator(sheet, 33)
    for x, width in zip((8, 19, 30, 41), (0.8, 4, 0.8, 0.8), strict=True):
        sheet.ax.plot([x, x], [30.8, 25], color=ACCENT, linewidth=width)
    sheet.arrow((8, 25), (75, 25), (75, 31), colour=ACCENT)
    sheet.text(50, 23.4, 'to write "chat", it reads every state, and "cat" most', colour=ACCENT, size=9.5)
    return sheet


def decoder_block() -> Sheet:
    sheet = Sheet(height=25)
    sheet.text(2, 6, "x", weight="bold")
    sheet.text(97.3, 6, "out", weight="bold")
    steps = [
        (5.5, "norm1", "attend", BLUE),
        (35.5, "norm2", "cross_attend", GREEN),
        (65.5, "norm3", "feed_forward", ORANGE),
    ]
    for left, norm, step, fill in steps:
        sheet.arrow((left - 1.8, 6), (left + 25.8, 6), colour=ACCENT)
        sheet.arrow((left, 6), (left, 13), (left + 2, 13))
        sheet.box(left + 5.5, 13, 7, 5, norm, PINK)
        sheet.arrow((left + 9, 13), (left + 11.5, 13))
        sheet.box(left + 18, 13, 13, 5, step, fill)
        sheet.arrow((left + 24.5, 13), (left + 27, 13), (left + 27, 7.2))
        sheet.plus(left + 27, 6)
    sheet.arrow((93.7, 6), (95.5, 6), colour=ACCENT)
    sheet.text(49, 2.4, "the residual stream of the target, (B, T, C)", colour=ACCENT)
    sheet.text(39, 21.5, "memory, from the encoder, (B, S, C)", ha="right")
    sheet.arrow((40, 21.5), (53.5, 21.5), (53.5, 15.5))
    sheet.text(54.5, 18.8, "keys and values", ha="left", size=9, colour=FAINT)
    return sheet


def patches() -> Sheet:
    sheet = Sheet(height=25)
    fills = [BLUE, ORANGE, GREEN, PINK, GREY, STRONG[BLUE]]
    sheet.grid(16, 13, [[fills[row // 2 * 3 + column // 2] for column in range(6)] for row in range(4)], cell=3.4)
    for row, column in ((row, column) for row in range(4) for column in range(6)):
        sheet.text(7.5 + 3.4 * column, 7.9 + 3.4 * row, str(6 * row + column), size=8)
    sheet.text(16, 3.6, "one channel: H = 4, W = 6, p = 2", size=9.5)
    sheet.arrow((28, 13), (38, 13))
    sheet.grid(71, 13.6, [[fill] * 12 for fill in fills], cell=3.2)
    for token in range(6):
        sheet.text(50.5, 5.6 + 3.2 * token, f"token {token}", size=9, ha="right")
        corner = token // 3 * 12 + token % 3 * 2
        for place, pixel in enumerate([corner, corner + 1, corner + 6, corner + 7] * 3):
            sheet.text(53.4 + 3.2 * place, 5.6 + 3.2 * token, str(pixel), size=8)
    for channel in range(3):
        sheet.text(58.2 + 12.8 * channel, 2.4, f"channel {channel}", size=9.5)
        sheet.ax.plot([51.8 + 12.8 * channel] * 2, [4, 23.2], color=FAINT, linewidth=1.6)
    return sheet


def black_box() -> Sheet:
    sheet = Sheet(height=25)
    for y, changed in [(7, False), (18, True)]:
        sheet.grid(17, y, [[STRONG[ORANGE] if changed and t >= 3 else GREY for t in range(6)]], cell=3)
        sheet.text(17, y - 3.6, "some tokens drawn afresh" if changed else "the input, token by token", size=9.5)
        sheet.arrow((27, y), (34, y))
        sheet.box(41, y, 14, 6, "the layer", BLUE)
        sheet.arrow((48, y), (55, y))
        sheet.grid(65, y, [[STRONG[ORANGE] if changed and t >= 3 else GREY for t in range(6)]], cell=3)
    sheet.frame(55.4, 4.6, 65, 20.4, colour=ACCENT)
    sheet.text(60.2, 12.5, "equal?", colour=ACCENT, weight="bold")
    sheet.text(87, 12.5, "What may not depend\non the change\nmust not move.", size=10)
    return sheet


DIAGRAMS = {
    "14_bottleneck": bottleneck,
    "14_decoder_block": decoder_block,
    "14_patches": patches,
    "15_black_box": black_box,
}
