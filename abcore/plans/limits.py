"""How large an experiment may be. docs/inputs.md states these."""

MAX_LOOKS = 2000
MAX_ARMS = 50
MAX_METRICS = 20
MAX_SEGMENTS = 30
MAX_TABLES = 100
