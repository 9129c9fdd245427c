"""The three stages joined up: read the files, build the sums, judge them. Each can be redone without the last."""
