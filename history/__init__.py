"""What we keep, and the queries that pages, API and bot share."""
