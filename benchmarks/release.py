"""Times whichever release of Earmark is on the path. `peers` starts it, and says what to run."""

import json
import logging
import sys
import time

import earmark

if __name__ == "__main__":
    logging.disable()
    folder, clock = sys.argv[1], getattr(time, sys.argv[2])
    with earmark.Gallery.open(folder, create=True) as gallery:
        jobs = {
            "enrol": lambda pairs: gallery.enroll_many(pairs, force=True),
            "identify": gallery.identify,
            "identify_many": lambda photos: list(gallery.identify_many(photos)),
        }
        for line in sys.stdin:
            job, argument = json.loads(line)
            start = clock()
            jobs[job](argument)
            print(clock() - start, flush=True)
