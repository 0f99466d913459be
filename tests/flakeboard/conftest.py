import pytest

from tests.instances import Instance, Redis, postgres_database


@pytest.fixture
def instance(tmp_path):
    """As on a laptop: SQLite, and no Redis."""
    instance = Instance(tmp_path / "home")
    yield instance
    instance.stop()


@pytest.fixture
def database_url():
    with postgres_database() as url:
        yield url


@pytest.fixture
def broker():
    broker = Redis()
    yield broker
    broker.stop()


@pytest.fixture
def production(tmp_path, database_url, broker):
    """With PostgreSQL and Redis. Nothing is started yet."""
    instance = Instance(
        tmp_path / "production",
        DATABASE_URL=database_url,
        REDIS_URL=broker.url,
        FLAKEBOARD_SECRET_KEY="shared-by-every-process-" * 3,
    )
    yield instance
    instance.stop()
