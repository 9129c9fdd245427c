"""How often the plan would name a false winner on the analyst's own users, and its power."""

from abcore.ui import parts
from abcore.ui.checking import run_check
from abcore.ui.subject import require_open, require_ready, title_for
from abcore.views.options import plan_sentence

HEADING = "Check on my data"
PURPOSE = (
    "Your users are split again at random, so that no arm is truly better, and every look is "
    "replayed. Each winner is then a false one. It works on a log without arms too."
)

parts.begin(edits=True)
subject = require_open(HEADING, PURPOSE, parts.CHECK)
if subject.draft and subject.draft.has_no_arms:
    parts.title(f"{HEADING}: {subject.draft.name}", PURPOSE)
    with parts.explained(stop=True), parts.progress() as progress:
        experiment = subject.draft.experiment()
        plan = experiment.reading(progress).plan
else:
    experiment = require_ready(subject).experiment
    plan = experiment.analysis.plan
    title_for(experiment, HEADING, PURPOSE)
parts.reading(plan_sentence(plan))
run_check(experiment)
