"""The JSON API, under /api/v1. It answers from the same queries as the pages."""
