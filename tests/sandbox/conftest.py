import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from harness import sandbox
from tests.sandbox import stage

USERS = (
    {"root": 0, "ordinary": stage.ORDINARY_USER}
    if os.geteuid() == 0
    else {"ordinary": os.geteuid()}
)


@pytest.fixture(scope="session")
def workers():
    context = multiprocessing.get_context("spawn")
    pools = {
        name: ProcessPoolExecutor(1, context, stage.become, (uid,))
        for name, uid in USERS.items()
    }
    yield pools
    for pool in pools.values():
        pool.shutdown()


@pytest.fixture(params=USERS)
def as_user(request, workers):
    """Calls a function in a process of each user in turn."""
    return lambda function, *args, **named: (
        workers[request.param].submit(function, *args, **named).result()
    )


@pytest.fixture(autouse=True)
def skip_without_the_sandbox(request):
    setting = (
        request.node.callspec.params.get("setting")
        if hasattr(request.node, "callspec")
        else None
    )
    try:
        sandbox.choose(setting.sandbox if setting else "none")
    except sandbox.Unavailable as error:
        pytest.skip(str(error))
