"""The views that set the papers' figures beside measured ones."""

from collections.abc import Collection

import pandas as pd

from demo.rendering.exhibits import Table, View, build_table
from demo.rendering.selection import Selection
from vqa_core.reporting.claims import evaluate_claims
from vqa_core.reporting.paper_layout import build_paper_table
from vqa_core.reporting.published import COLUMN_TITLES, PAPERS
from vqa_core.reporting.styles import get_display_name

CLAIM_COLUMNS = {
    "statement": "Claim",
    "verdict": "Verdict",
    "published": "Published gap",
    "difference": "Measured gap",
    "low": "Low",
    "high": "High",
    "first": "This model",
    "second": "minus this one",
    "table": "Scored on",
}


def build_claims(selection: Selection) -> View:
    # A claim that the chosen table can't test is taken from the first other one that can.
    claims, *others = (
        evaluate_claims(comparison).assign(table=comparison.scores[0].data)
        for comparison in sorted(
            selection.all_comparisons, key=lambda c: c is not selection.comparison
        )
    )
    for other in others:
        is_gained = claims["difference"].isna() & other["difference"].notna()
        claims.loc[is_gained] = other.loc[is_gained]
    claims["table"] = claims["table"].where(claims["difference"].notna())
    pairs = claims[["first", "second"]]
    marked_rows = claims.index[pairs.isin(selection.request.models).all(axis=1)].tolist()
    values = claims.assign(**pairs.map(get_display_name))[list(CLAIM_COLUMNS)]
    table = build_table("The papers' claims", values.rename(columns=CLAIM_COLUMNS), 2, marked_rows)
    text = (
        "A claim needs two models that learned from the same data, and were scored on one table. "
        "Gaps are in points, and bold rows compare chosen models. Low and high bound a paired 95%"
        " interval, which includes the noise of the training seed where it was measured. The papers"
        " used other image features, sizes and training data, so a claim that fails here may still"
        " hold there."
    )
    return View(selection, "view.html", [table], {"text": text})


def build_published(selection: Selection) -> View:
    measured = build_paper_table(selection.comparison).reindex(columns=list(COLUMN_TITLES))
    chosen, sections = selection.request.models, []
    for paper in PAPERS:
        figures = pd.DataFrame.from_dict(paper.rows, "index", columns=list(COLUMN_TITLES))
        label = f"Published by {paper.authors}: {paper.measured_on}"
        tables = [_build_ranking(label, figures, paper.decimal_places, chosen)]
        if names := [name for name in paper.rows if name in measured.index]:
            label = f"Measured here, after {paper.authors}"
            tables.append(_build_ranking(label, measured.loc[names], 2, chosen))
        sections.append((paper.note, tables))
    exhibits = [table for _, tables in sections for table in tables]
    return View(selection, "published.html", exhibits, {"sections": sections})


def _build_ranking(
    label: str, scores: pd.DataFrame, decimal_places: int, chosen: Collection[str]
) -> Table:
    ranked = scores.sort_values("all", ascending=False, kind="stable")
    marked_rows = [row for row, name in enumerate(ranked.index) if name in chosen]
    values = ranked.rename(index=get_display_name, columns=COLUMN_TITLES).reset_index(names="Model")
    values.insert(1, "Rank", ranked["all"].rank(method="min", ascending=False).to_numpy(int))
    return build_table(label, values, decimal_places, marked_rows)
