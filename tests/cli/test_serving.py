import os
from unittest.mock import patch

import pytest

from afterchat import config, demo
from tests.support.processes import serving

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(("options", "has_link"), [((), True), (("--public-url", "https://memory.example"), False)])
def test_a_public_servers_log_gets_no_link_that_signs_the_owner_in(store, options, has_link):
    with serving(*options) as server:
        line = next(line for line in server.stdout if "sign in" in line.lower())
    assert ("Sign in as the owner" in line) == has_link
    assert ("afterchat user link" in line) != has_link


def test_the_demo_keeps_its_files_out_of_the_users_bucket():
    with patch.dict(os.environ, AFTERCHAT_BUCKET="s3://theirs"), patch("signal.signal"), demo.thrown_away():
        assert not config.bucket()
