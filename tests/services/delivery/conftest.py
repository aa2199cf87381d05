import pytest

from tests.services.delivery.support import receiving


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver
