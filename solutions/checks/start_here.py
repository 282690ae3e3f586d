"""The check for notebook 00's practice exercise, which earns no marks."""

from attngrade.authoring.sentences import FROM_THE_FRONT
from attngrade.authoring.spec import Case, Draw, Exercise, Mistake, case


def row_means_cases(draw: Draw) -> list[Case]:
    rows, columns, batch = draw.sizes(3)
    return [
        case("x is a small square", draw.tiny(2, 2)),
        case("x has more columns than rows", draw.tiny(2, 3)),
        case("there is a batch", draw.normal(batch, rows, columns)),
        case("x is float64", draw.normal(rows, columns).double()),
    ]


EXERCISES = [
    Exercise(
        "row_means",
        points=0,
        cases=row_means_cases,
        shapes={"x": "..., rows, columns", "result": "..., rows"},
        hints=[
            "`dim` names the axis that disappears.",
            "To get one number for each row, you average across that row's columns. Which axis counts the columns?",
        ],
        mistakes=[
            Mistake(("dim=-1", "dim=-2", "dim=0"), "You took the mean of each column, not of each row."),
            Mistake(("dim=-1", "dim=1"), FROM_THE_FRONT),
            Mistake(("dim=-1", ""), "You took one mean of everything, not one for each row."),
            Mistake(("x.mean", "x.sum"), "You took the sum of each row, not its mean."),
        ],
    )
]
