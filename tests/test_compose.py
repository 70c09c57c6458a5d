import json
import os
import subprocess
from shutil import which

import pytest

from afterchat import cli, config
from tests.docs.command_lines import top_context
from tests.support.processes import ROOT, needs

pytestmark = pytest.mark.sqlite


def test_the_compose_file_is_valid_and_gives_the_nodes_only_settings_and_flags_that_exist():
    command = [needs(which("docker-compose"), "docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    secrets = {"STORAGE_SECRET": "one", "DATABASE_PASSWORD": "two"}
    node = json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | secrets))["services"]["node-b"]
    assert {name for name in node["environment"] if not name.startswith("AWS_")} <= set(config.VARIABLES)
    assert cli.serving.serve.make_context("serve", node["command"][1:], top_context()).params["drain"] == 5
