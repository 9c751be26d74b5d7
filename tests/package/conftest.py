import pytest

pytest.register_assert_rewrite("outside")
from outside import Consumer  # noqa: E402


@pytest.fixture
def consumer(tmp_path):
    return Consumer(tmp_path / "consumer")
