"""Reading the GPU test's JSON."""


def statuses(run):
    return [each["status"] for each in run.json["steps"]]


def step(run, name):
    return next(each for each in run.json["steps"] if each["name"] == name)


def failure(run):
    return next(each for each in run.json["steps"] if each["status"] == "failed")
