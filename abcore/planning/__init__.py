"""Users, days and detectable effects, worked out with the same bands that judge real logs."""
