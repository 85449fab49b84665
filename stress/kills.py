"""Kills writers at random moments, as they race to ingest, compact, tag and vacuum."""

import random
import signal
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import asknown as ak
from stress import batches
from stress.processes import context

_WRITERS = 2
_KILLS_A_STORE = 50


def run(folder, kills, **options):
    """`folder` may be a bucket's URL, with `storage_options`."""
    chance, acknowledged, unacknowledged, leftovers = random.Random(0), 0, 0, 0
    for first in range(0, kills, _KILLS_A_STORE):
        store, known = ak.Store(f"{folder}/{first}.store", **options), set()
        for killed in range(first, min(first + _KILLS_A_STORE, kills), _WRITERS):
            with tempfile.TemporaryDirectory() as scratch:  # a killed ingest leaves its own behind
                told, interrupted = _kill_writers((store.path, options, scratch), killed, chance)
            known, acknowledged = known | told, acknowledged + len(told)
            assert known <= batches.held(store) <= known | interrupted
            unacknowledged += sum(not batches.ingest(store, number).committed for number in interrupted)
            known |= interrupted
        batches.audit(store, known)
        leftovers += len(list(Path(store.path).rglob("*.tmp")))
    return (
        f"{kills} kills, {acknowledged:,} acknowledged batches: none lost. {unacknowledged} batches had "
        f"committed unacknowledged, and {leftovers} kills left a draft of a manifest or tag."
    )


def _kill_writers(where, first, chance):
    """The batches that were acknowledged, and the one that each writer would have come to next."""
    pipes = [context().Pipe(duplex=False) for _ in range(_WRITERS)]
    writers = [
        context().Process(target=_write, args=(*where, (first + place) * 10_000, sender), daemon=True)
        for place, (_, sender) in enumerate(pipes)
    ]
    for writer, (_, sender) in zip(writers, pipes, strict=True):
        writer.start()
        sender.close()
    told = [[receiver.recv()] for receiver, _ in pipes]  # so that no kill is spent on starting up
    for writer, (receiver, _), numbers in zip(writers, pipes, told, strict=True):
        time.sleep(chance.uniform(0, 0.1))
        writer.kill()
        writer.join()
        assert writer.exitcode == -signal.SIGKILL, "a writer failed by itself"
        with receiver, suppress(EOFError):
            while True:
                numbers.append(receiver.recv())
    return set().union(*told), {numbers[-1] + 1 for numbers in told}


def _write(path, options, scratch, first, sender):
    tempfile.tempdir = scratch
    store, chance = ak.Store(path, **options), random.Random(first)
    for number in count(first):
        batches.ingest(store, number)
        sender.send(number)
        match chance.randrange(12):
            case 0:
                store.compact()
            case 1:
                store.vacuum(older_than="0s")
            case 2:
                try:
                    store.tag(f"after-{number}")
                except ak.StoreError as error:
                    assert "Tag again" in str(error)
