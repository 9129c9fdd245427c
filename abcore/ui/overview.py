"""The top of Monitor: the verdict, its warnings, the comparisons and the band, at any look."""

from collections.abc import Callable

import streamlit as st

from abcore.analysis.judged import Analysis
from abcore.notes import Note
from abcore.ui import parts
from abcore.ui.replay import replay
from abcore.views import markup
from abcore.views.band_chart import band_chart
from abcore.views.tables import title_of
from abcore.views.verdict import guarantee_of, tone_of, verdict_of


def choose_arm(analysis: Analysis, key: str) -> int:
    arms = [analysis.arms[arm] for arm in analysis.primary.bands]
    if len(arms) == 1:
        return analysis.leading_arm
    first = arms.index(analysis.arms[analysis.leading_arm])
    return analysis.arms.index(
        st.selectbox(
            "Arm",
            arms,
            first,
            format_func=lambda arm: f"{arm} vs {analysis.arms[analysis.control]}",
            key=f"arm:{key}",
            width=220,
            label_visibility="collapsed",
        )
    )


def overview(analysis: Analysis, key: str, notes: list[Note], *, autoplay: bool = False) -> None:
    def draw(look: int, controls: Callable[[], None]) -> None:
        then, timeline = analysis.at(look), analysis.timeline
        verdict = verdict_of(then)
        replayed = f"Replay, as of {timeline.spoken(look)}. " if look < timeline.count else ""
        warnings = [
            Note(n.code, parts.in_page_words(n.message), n.level) for n in (*notes, *then.notes) if n.level != "info"
        ]
        parts.html(
            markup.banner(verdict.headline, verdict.reason, tone_of(verdict), replayed + guarantee_of(then))
            + f'<div style="margin:.7rem 0">{markup.notes(warnings)}</div>'
            + markup.scorecard(then)
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            arm, scored = choose_arm(analysis, key), analysis.primary
            if len(analysis.metrics) > 1:
                titles = [title_of(analysis, each) for each in analysis.metrics]
                scored = analysis.metrics[
                    st.selectbox(
                        "Metric",
                        range(len(titles)),
                        format_func=titles.__getitem__,
                        key=f"metric:{key}",
                        width=240,
                        label_visibility="collapsed",
                    )
                ]
            first = "Lift" if band_chart(analysis, arm, scored=scored, with_paper=False).suits_lift else "Difference"
            scale = st.segmented_control(
                "Scale",
                ["Lift", "Difference"],
                default=first,
                required=True,
                key=f"scale:{key}",
                label_visibility="collapsed",
            )
            with_paper = st.toggle(
                "Paper's band",
                True,
                key=f"paper:{key}",
                help="The band of Degenne et al. (2019) for this design: safe, but wider.",
            )
        figure = band_chart(analysis, arm, scored=scored, with_paper=with_paper).figure(
            as_lift=scale == "Lift", upto=look
        )
        parts.chart(figure, f"band:{key}")
        controls()
        parts.html(markup.progress(then))

    replay(analysis.timeline, key, draw, autoplay=autoplay)
