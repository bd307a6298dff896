"""The benchmark suites, one per module. Each prints Markdown tables."""
