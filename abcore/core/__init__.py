"""What every package stands on: time, arrays, formatting, errors and notes."""
