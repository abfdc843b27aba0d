"""Regenerate Table 1, Table 2 and Fig. 2 in docs/paper.md.

python scripts/reproduce_paper.py
"""

import re
from pathlib import Path

import napari_spect as spect
from napari_spect.study.paper import PAPER_TABLE_2

DOCS = Path(__file__).parents[1] / "docs"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table_1():
    header = ["λ", "Bias, %", "Paper", "Standard deviation, %", "Paper"]
    rows = [
        [
            f"{row.lam:g}",
            f"{row.bias_percent:.1f} ± {row.bias_se:.1f}",
            f"{row.paper_bias_percent:.2f}",
            f"{row.std_percent:.1f}",
            f"{row.paper_std_percent:.2f}",
        ]
        for row in spect.closed_loop(samples=100, rng=0).itertuples()
    ]
    return markdown(header, rows)


def table_2():
    result = spect.generalisation(rng=0)
    header = ["Phantom", "MPL", "ML", "Best", "MPL / best", "Paper", "ML / best"]
    header += ["Paper", "RMSE at ML above the least"]
    rows = []
    for letter, row in zip("ABCD", result.table.itertuples(), strict=True):
        mpl, ml, best = PAPER_TABLE_2[row.image]
        ratios = row.mpl / row.best, mpl / best, row.ml / row.best, ml / best
        rows.append(
            [f"{letter}: `{row.image}`"]
            + [f"{1e6 * lam:.0f}" for lam in (row.mpl, row.ml, row.best)]
            + [f"{ratio:.2f}" for ratio in ratios]
            + [f"{row.excess_percent:.2f} %"]
        )
    claims = [
        [row.claim, "yes" if row.holds else "no", row.evidence]
        for row in result.claims.itertuples()
    ]
    verdicts = markdown(["Claim", "Holds", "Evidence"], claims)
    return f"{markdown(header, rows)}\n\n{verdicts}"


def figure_2():
    study = spect.sweep(spect.load_sample("autoradiograph_a"), baselines=True, rng=0)
    study.save(DOCS / "images" / "figure_2.png")
    picture = "![RMSE against λ, and bias against noise](images/figure_2.png)"
    return f"{picture}\n\n{study.verdict}"


if __name__ == "__main__":
    page = (DOCS / "paper.md").read_text(encoding="utf-8")
    for make in table_1, table_2, figure_2:
        marks = f"(<!-- {make.__name__} -->\n).*?(<!-- end -->)"
        page = re.sub(marks, rf"\g<1>{make()}\n\2", page, count=1, flags=re.S)
    (DOCS / "paper.md").write_text(page, encoding="utf-8")
