"""Reading the GPU test's JSON."""


def statuses(run):
    return [entry["status"] for entry in run.json["steps"]]


def step(run, name):
    return next(entry for entry in run.json["steps"] if entry["name"] == name)


def failure(run):
    return next(entry for entry in run.json["steps"] if entry["status"] == "failed")
