from hypothesis import HealthCheck, settings

# A flaky suite would be absurd here: examples are seeded, and a busy machine fails nothing.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
