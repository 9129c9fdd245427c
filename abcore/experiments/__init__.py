"""An experiment, saved or not, and what a team does with it."""
