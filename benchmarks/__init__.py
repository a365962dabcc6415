"""Benchmarks. Each result is a ratio within one run. They depend on timing, so they are not tests."""
