"""New processes that need not import everything again."""

import multiprocessing


def context():
    found = multiprocessing.get_context("forkserver")
    found.set_forkserver_preload(["asknown.store", "asknown.sources._recognise"])
    return found
