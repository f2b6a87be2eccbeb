import pytest
import servers


@pytest.fixture
def mosquitto():
    if not servers.MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    with servers.Mosquitto() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    if not servers.PG_CTL:
        pytest.skip("PostgreSQL's server is not installed")
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    import psycopg

    with psycopg.connect(postgres_server.url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres_server
