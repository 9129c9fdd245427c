"""How often the plan would name a false winner on the analyst's own users, and its power."""

from dataclasses import replace

from abcore.app.ui import elements, page
from abcore.app.ui.open_experiment import require_open, require_ready, title_for
from abcore.app.ui.studies import offer_aa_test
from abcore.report.options import plan_sentence

HEADING = "A/A test"
PURPOSE = (
    "Your users are split again at random, so that no variant is truly better, and every day is "
    "replayed. Each winner is then a false one. It works on a log without variants too."
)

page.begin(edits=True)
opened = require_open(HEADING, PURPOSE, elements.CHECK)
if opened.draft and opened.draft.has_no_arms:
    elements.title(f"{HEADING}: {opened.draft.name}", PURPOSE)
    with elements.explained(stop=True), elements.progress() as progress:
        opened = replace(opened, ready=opened.draft.experiment())
        plan = opened.experiment.reading(progress).plan
else:
    opened = require_ready(opened)
    plan = opened.experiment.analysis.plan
    title_for(opened, HEADING, PURPOSE)
elements.reading(plan_sentence(plan))
offer_aa_test(opened)
