import pytest
import torch


def pytest_addoption(parser):
    parser.addoption(
        "--differential",
        choices=("quick", "all"),
        default="quick",
        help="how much of the differential tests to run",
    )
    parser.addoption("--differential-seed", type=int, default=0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
