"""Checks on whether a verdict can be believed. Each gives notes, and none changes a band."""
