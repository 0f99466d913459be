"""The durable queue: work that waits in the database until its handler has finished."""
