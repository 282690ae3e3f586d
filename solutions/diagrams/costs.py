"""Notebooks 08 to 10: where time and memory go, and what is inside GPT-2."""

from core import STRONG
from sheet import ACCENT, BLUE, FAINT, GREEN, GREY, ORANGE, PINK, Sheet


def stages() -> Sheet:
    sheet = Sheet(height=28)
    sheet.text(5, 21, "token ids")
    sheet.shape(5, 25.3, "(B,T)")
    for x, name, fill in [(19, "embedding", GREEN), (45, "attention", BLUE), (70, "LM head", GREEN)]:
        sheet.arrow((x - 9.5, 21), (x - 6, 21))
        sheet.box(x, 21, 12, 5, name, fill)
        sheet.arrow((x + 6, 21), (x + 9.5, 21))
    for middle, features, sizes in [(32, 4, "(B,T,C)"), (57.5, 4, "(B,T,C)"), (89, 14, "logits: (B,T,V)")]:
        sheet.grid(middle, 21, [[GREY if features == 4 else PINK] * features] * 3, cell=1.3)
        sheet.shape(middle, 25.3, sizes)
    for x, read, note in [
        (19, (2, 6, 11), "copies one row\nfor each token"),
        (70, range(14), "multiplies each token\nby all V rows"),
    ]:
        sheet.grid(x, 8.5, [[STRONG[GREEN] if row in read else "white"] * 4 for row in range(14)], cell=1)
        sheet.arrow((x, 15.5), (x, 18.5))
        sheet.shape(x - 6, 8.5, "(V,C)")
        sheet.text(x + 3.5, 8.5, note, size=9.5, ha="left")
    return sheet


def queue() -> Sheet:
    sheet = Sheet(height=21)
    sheet.text(6, 8.5, "Python", weight="bold")
    sheet.text(6, 15, "GPU", weight="bold")
    sheet.box(18, 8.5, 10, 4.5, "launch", BLUE)
    sheet.box(52, 8.5, 56, 4.5, ".item() waits for the result")
    sheet.box(88.5, 8.5, 15, 4.5, "the next line", BLUE)
    sheet.box(51.5, 15, 57, 4.5, "computes the LM head", ORANGE)
    sheet.frame(12.5, 5.5, 23.5, 11.5, colour=ACCENT)
    sheet.text(12.5, 3, "our stopwatch measured only this", colour=ACCENT, ha="left")
    sheet.arrow((13, 19.3), (91, 19.3), colour=FAINT)
    sheet.text(94, 19.3, "time", size=9, colour=FAINT)
    return sheet


def tiles() -> Sheet:
    sheet = Sheet(height=28)
    for step, x in enumerate((17, 40, 63)):
        strip = [STRONG[PINK] if key // 2 == step else "white" for key in range(6)]
        sheet.grid(x, 10, [strip] * 6)
        sheet.text(x, 2.8, f"keys {2 * step} and {2 * step + 1}", weight="bold")
        sheet.arrow((x, 14.8), (x, 18.5))
        sheet.box(x, 22.5, 17, 8, "for each query:\nm, denominator,\nnumerator", BLUE)
        sheet.arrow((x + 8.5, 22.5), (x + 14.5, 22.5))
    sheet.text(6.5, 10, "6 queries", size=9.5)
    sheet.box(87.5, 22.5, 20, 8, "output = numerator\n/ denominator", GREEN)
    sheet.text(85, 10, "Only the coloured scores\nare in memory.", size=9.5, colour=FAINT)
    return sheet


def cache() -> Sheet:
    sheet = Sheet(height=31)
    sheet.box(7, 15.5, 11, 6, "the newest\ntoken")
    for y, name, fill in [(10.2, "k", ORANGE), (15.5, "q", BLUE), (27.2, "v", GREEN)]:
        sheet.arrow((12.5, 15.5), (15, 15.5), (15, y), (19.6, y))
        sheet.grid(22, y, [[STRONG[fill]] * 3])
        sheet.text(22, y - 2.3, name, weight="bold")
        sheet.arrow((24.4, y), (60 if name == "q" else 39.6, y))
    for y, name, fill in [(7, "cached keys", ORANGE), (24, "cached values", GREEN)]:
        sheet.grid(42, y, [[fill] * 3] * 4 + [[STRONG[fill]] * 3])
        sheet.text(45.5, y - 2.5, name, ha="left", size=9.5)
        sheet.shape(61, y - 2.5, "(t+1, d)")
    sheet.arrow((44.4, 7), (64, 7), (64, 14.7))
    sheet.grid(64, 15.5, [[STRONG[PINK]] * 5])
    sheet.text(65.5, 12.6, "one row of weights", size=9.5, ha="left")
    sheet.arrow((68, 15.5), (78, 15.5), (78, 22))
    sheet.arrow((44.4, 24), (74.5, 24))
    sheet.box(78, 24, 7, 4, "mix")
    sheet.arrow((81.5, 24), (88.6, 24))
    sheet.grid(91, 24, [[STRONG[GREEN]] * 3])
    sheet.text(91, 21.3, "output", weight="bold")
    sheet.text(88, 4, "Only the dark cells\nare computed now.", size=9.5, colour=FAINT)
    return sheet


def one_matrix() -> Sheet:
    sheet = Sheet(height=22)
    columns = [shade for fill in (BLUE, ORANGE, GREEN) for shade in (fill, fill, STRONG[fill], STRONG[fill])]
    sheet.grid(54, 13.5, [columns] * 4, cell=3.4)
    for part, name in enumerate(("query", "key", "value")):
        sheet.text(40.4 + 13.6 * part, 2.3, name, weight="bold")
        for head in range(2):
            sheet.text(37 + 13.6 * part + 6.8 * head, 5.2, f"head {head}", size=9)
    sheet.text(31.5, 13.5, "a row for each\ninput feature", size=9.5, ha="right")
    sheet.text(80.3, 12.3, "w_qkv", weight="bold")
    sheet.shape(80.3, 15, "(C, 3C)")
    return sheet


def induction() -> Sheet:
    sheet = Sheet(height=24)
    for index, word in enumerate(["red", "fox", "ran", "red", "fox"]):
        sheet.box(14 + 14 * index, 12, 10, 4.5, word, {1: BLUE, 2: ORANGE, 4: BLUE}.get(index, GREY))
    sheet.arrow((28, 9.75), (28, 6), (42, 6), (42, 9.75))
    sheet.text(35, 3.4, '1. "ran" reads the token before it, and notes: "I follow fox"', size=9.5)
    sheet.arrow((42, 14.25), (42, 18.5), (70, 18.5), (70, 14.25), colour=ACCENT)
    sheet.text(56, 21.2, '2. "fox" asks "who follows fox?", finds "ran", and copies it', size=9.5, colour=ACCENT)
    sheet.arrow((75, 12), (81, 12), colour=FAINT)
    sheet.box(86, 12, 10, 4.5, "ran", ORANGE)
    sheet.text(86, 7.8, "its prediction", size=9, colour=FAINT)
    return sheet


DIAGRAMS = {
    "08_stages": stages,
    "08_queue": queue,
    "09_tiles": tiles,
    "09_cache": cache,
    "10_one_matrix": one_matrix,
    "10_induction": induction,
}
