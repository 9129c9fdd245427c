"""How often the plan would name a false winner on the analyst's own users, and its power."""

from abcore.app.ui import elements
from abcore.app.ui.open_experiment import require_open, require_ready, title_for
from abcore.app.ui.studies import offer_aa_test
from abcore.report.options import plan_sentence

HEADING = "Check on my data"
PURPOSE = (
    "Your users are split again at random, so that no arm is truly better, and every look is "
    "replayed. Each winner is then a false one. It works on a log without arms too."
)

elements.begin(edits=True)
opened = require_open(HEADING, PURPOSE, elements.CHECK)
if opened.draft and opened.draft.has_no_arms:
    elements.title(f"{HEADING}: {opened.draft.name}", PURPOSE)
    with elements.explained(stop=True), elements.progress() as progress:
        experiment = opened.draft.experiment()
        plan = experiment.reading(progress).plan
else:
    experiment = require_ready(opened).experiment
    plan = experiment.analysis.plan
    title_for(experiment, HEADING, PURPOSE)
elements.reading(plan_sentence(plan))
offer_aa_test(experiment)
