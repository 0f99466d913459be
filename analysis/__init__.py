"""Reading, grouping and judging test results. Plain Python: no Django, no network."""
