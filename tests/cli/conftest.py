import pytest
from click.testing import CliRunner

from opreg.cli import main


@pytest.fixture
def opreg_cli():
    """Runs the command, checks its exit status, and gives click's result."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
